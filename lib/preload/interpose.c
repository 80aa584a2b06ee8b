/* The libc functions that the shim replaces. Each passes on all that is not about a stand-in. */
#include <stdarg.h>

#include "preload/export.h"
#include "preload/libc.h"
#include "preload/udp.h"

static int held_socket(int family, int type, int protocol)
{
    return stand_in_open(family, type, protocol);
}
EXPORT_AS(held_socket, "socket");

static int shim_ioctl(int fd, unsigned long request, ...)
{
    struct stand_in udp;
    va_list rest;
    void *argument;

    va_start(rest, request);
    argument = va_arg(rest, void *);
    va_end(rest);
    return stand_in_find(&udp, fd) ? udp_ioctl(&udp, request, argument)
                                   : libc()->ioctl(fd, request, argument);
}
EXPORT_AS(shim_ioctl, "ioctl");

static int shim_bind(int fd, const struct sockaddr *address, socklen_t len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_bind(&udp, address, len) : libc()->bind(fd, address, len);
}
EXPORT_AS(shim_bind, "bind");

static int shim_connect(int fd, const struct sockaddr *address, socklen_t len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_connect(&udp, address, len)
                                   : libc()->connect(fd, address, len);
}
EXPORT_AS(shim_connect, "connect");

static int shim_shutdown(int fd, int how)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_shutdown(&udp, how) : libc()->shutdown(fd, how);
}
EXPORT_AS(shim_shutdown, "shutdown");

static int shim_getsockname(int fd, struct sockaddr *address, socklen_t *len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_getsockname(&udp, address, len)
                                   : libc()->getsockname(fd, address, len);
}
EXPORT_AS(shim_getsockname, "getsockname");

static int shim_getpeername(int fd, struct sockaddr *address, socklen_t *len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_getpeername(&udp, address, len)
                                   : libc()->getpeername(fd, address, len);
}
EXPORT_AS(shim_getpeername, "getpeername");

static int shim_getsockopt(int fd, int level, int name, void *value, socklen_t *len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_getsockopt(&udp, level, name, value, len)
                                   : libc()->getsockopt(fd, level, name, value, len);
}
EXPORT_AS(shim_getsockopt, "getsockopt");

static int shim_setsockopt(int fd, int level, int name, const void *value, socklen_t len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_setsockopt(&udp, level, name, value, len)
                                   : libc()->setsockopt(fd, level, name, value, len);
}
EXPORT_AS(shim_setsockopt, "setsockopt");

static ssize_t shim_write(int fd, const void *buf, size_t len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_sendto(&udp, buf, len, 0, NULL, 0)
                                   : libc()->write(fd, buf, len);
}
EXPORT_AS(shim_write, "write");

static ssize_t shim_writev(int fd, const struct iovec *parts, int count)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_writev(&udp, parts, count)
                                   : libc()->writev(fd, parts, count);
}
EXPORT_AS(shim_writev, "writev");

static ssize_t shim_send(int fd, const void *buf, size_t len, int flags)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_sendto(&udp, buf, len, flags, NULL, 0)
                                   : libc()->send(fd, buf, len, flags);
}
EXPORT_AS(shim_send, "send");

static ssize_t shim_sendto(int fd, const void *buf, size_t len, int flags,
                           const struct sockaddr *to, socklen_t to_len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_sendto(&udp, buf, len, flags, to, to_len)
                                   : libc()->sendto(fd, buf, len, flags, to, to_len);
}
EXPORT_AS(shim_sendto, "sendto");

static ssize_t shim_sendmsg(int fd, const struct msghdr *message, int flags)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_sendmsg(&udp, message, flags)
                                   : libc()->sendmsg(fd, message, flags);
}
EXPORT_AS(shim_sendmsg, "sendmsg");

static int shim_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_sendmmsg(&udp, messages, count, flags)
                                   : libc()->sendmmsg(fd, messages, count, flags);
}
EXPORT_AS(shim_sendmmsg, "sendmmsg");

static ssize_t shim_read(int fd, void *buf, size_t len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_read(&udp, buf, len) : libc()->read(fd, buf, len);
}
EXPORT_AS(shim_read, "read");

static ssize_t shim_readv(int fd, const struct iovec *parts, int count)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_readv(&udp, parts, count)
                                   : libc()->readv(fd, parts, count);
}
EXPORT_AS(shim_readv, "readv");

static ssize_t shim_recv(int fd, void *buf, size_t len, int flags)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_recvfrom(&udp, buf, len, flags, NULL, NULL)
                                   : libc()->recv(fd, buf, len, flags);
}
EXPORT_AS(shim_recv, "recv");

static ssize_t shim_recvfrom(int fd, void *buf, size_t len, int flags, struct sockaddr *from,
                             socklen_t *from_len)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_recvfrom(&udp, buf, len, flags, from, from_len)
                                   : libc()->recvfrom(fd, buf, len, flags, from, from_len);
}
EXPORT_AS(shim_recvfrom, "recvfrom");

static ssize_t shim_recvmsg(int fd, struct msghdr *message, int flags)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_recvmsg(&udp, message, flags)
                                   : libc()->recvmsg(fd, message, flags);
}
EXPORT_AS(shim_recvmsg, "recvmsg");

static int shim_recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                         struct timespec *timeout)
{
    struct stand_in udp;

    return stand_in_find(&udp, fd) ? udp_recvmmsg(&udp, messages, count, flags, timeout)
                                   : libc()->recvmmsg(fd, messages, count, flags, timeout);
}
EXPORT_AS(shim_recvmmsg, "recvmmsg");

/* A program built with _FORTIFY_SOURCE calls these, with the size of its buffer. */

static size_t checked(size_t len, size_t size)
{
    if (len > size)
        libc()->overflow_detected();
    return len;
}

static ssize_t fortified_read(int fd, void *buf, size_t len, size_t size)
{
    return shim_read(fd, buf, checked(len, size));
}
EXPORT_AS(fortified_read, "__read_chk");

static ssize_t fortified_recv(int fd, void *buf, size_t len, size_t size, int flags)
{
    return shim_recv(fd, buf, checked(len, size), flags);
}
EXPORT_AS(fortified_recv, "__recv_chk");

static ssize_t fortified_recvfrom(int fd, void *buf, size_t len, size_t size, int flags,
                                  struct sockaddr *from, socklen_t *from_len)
{
    return shim_recvfrom(fd, buf, checked(len, size), flags, from, from_len);
}
EXPORT_AS(fortified_recvfrom, "__recvfrom_chk");
