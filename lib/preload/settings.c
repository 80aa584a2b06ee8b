/* Addresses and options. Most calls are made on the real socket, borrowed for the moment. */
#include "preload/udp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "preload/libc.h"

static int give_back(int real, int result)
{
    close_quietly(real);
    return result;
}

int udp_bind(const struct stand_in *udp, const struct sockaddr *address, socklen_t len)
{
    int saved_errno = errno;
    int real = stand_in_borrow(udp);
    int result;

    if (real < 0)
        return -1;
    result = libc()->bind(real, address, len);
    if (result != 0 && errno == EADDRINUSE) {
        stand_in_await_port(udp, address, len);
        result = libc()->bind(real, address, len);
    }
    udp_forget_destinations();
    return settle_errno(give_back(real, result), saved_errno);
}

int udp_connect(const struct stand_in *udp, const struct sockaddr *address, socklen_t len)
{
    int real = stand_in_borrow(udp);
    int result = real < 0 ? -1 : give_back(real, libc()->connect(real, address, len));

    udp_forget_destinations();
    return result;
}

int udp_getsockname(const struct stand_in *udp, struct sockaddr *address, socklen_t *len)
{
    int real = stand_in_borrow(udp);

    return real < 0 ? -1 : give_back(real, libc()->getsockname(real, address, len));
}

int udp_getpeername(const struct stand_in *udp, struct sockaddr *address, socklen_t *len)
{
    int real = stand_in_borrow(udp);

    return real < 0 ? -1 : give_back(real, libc()->getpeername(real, address, len));
}

/* Programs shut a UDP socket down to wake its reader. Sending stays open for the link's sake. */
int udp_shutdown(const struct stand_in *udp, int how)
{
    union socket_address peer;
    socklen_t len = sizeof peer;
    int result;

    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return fail_with(EINVAL);
    /* Asked first: the woken thread may close the descriptor at once. */
    result = udp_getpeername(udp, &peer.any, &len);
    if (how != SHUT_WR)
        (void)libc()->shutdown(udp->fd, SHUT_RD);
    return result;
}

/* Waiting happens on the stand-in, and a datagram's time of arrival is after the link. */
static bool belongs_to_stand_in(int level, int name)
{
    return level == SOL_SOCKET &&
           (name == SO_RCVTIMEO || name == SO_SNDTIMEO || name == SO_TIMESTAMP ||
            name == SO_TIMESTAMPNS || name == SO_TIMESTAMPING);
}

/* These would hide several datagrams in one, or need the error queue. Programs probe for them. */
static bool is_unsupported(int level, int name)
{
    if (level == IPPROTO_UDP)
        return name == UDP_SEGMENT || name == UDP_GRO || name == UDP_CORK;
    return level == SOL_SOCKET && name == SO_ZEROCOPY;
}

/* The length of what is next in the queue, header and all, or 0. */
static size_t peek(const struct stand_in *udp, struct handover *header)
{
    int saved_errno = errno;
    ssize_t len =
        libc()->recv(udp->fd, header, sizeof *header, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);

    errno = saved_errno;
    return len >= (ssize_t)sizeof *header ? (size_t)len : 0;
}

static int take_error(const struct stand_in *udp, void *value, socklen_t *len)
{
    struct handover header;
    int error = 0;

    if (!value || !len)
        return fail_with(EFAULT);
    if (peek(udp, &header) && header.kind == HANDOVER_ERROR) {
        error = header.error;
        (void)libc()->recv(udp->fd, &header, sizeof header, MSG_DONTWAIT);
    }
    *len = *len < sizeof error ? *len : sizeof error;
    memcpy(value, &error, *len);
    return 0;
}

int udp_getsockopt(const struct stand_in *udp, int level, int name, void *value, socklen_t *len)
{
    int real;

    if (belongs_to_stand_in(level, name))
        return libc()->getsockopt(udp->fd, level, name, value, len);
    if (is_unsupported(level, name))
        return fail_with(ENOPROTOOPT);
    if (level == SOL_SOCKET && name == SO_ERROR)
        return take_error(udp, value, len);
    real = stand_in_borrow(udp);
    return real < 0 ? -1 : give_back(real, libc()->getsockopt(real, level, name, value, len));
}

int udp_setsockopt(const struct stand_in *udp, int level, int name, const void *value,
                   socklen_t len)
{
    int real;
    int result;

    if (belongs_to_stand_in(level, name))
        return libc()->setsockopt(udp->fd, level, name, value, len);
    if (is_unsupported(level, name))
        return fail_with(ENOPROTOOPT);
    real = stand_in_borrow(udp);
    result = real < 0 ? -1 : give_back(real, libc()->setsockopt(real, level, name, value, len));
    udp_forget_destinations();
    return result;
}

static int next_datagram_size(const struct stand_in *udp, int *size)
{
    struct handover header;
    size_t len = peek(udp, &header);

    if (!size)
        return fail_with(EFAULT);
    *size = len ? (int)(len - sizeof header) : 0;
    return 0;
}

int udp_ioctl(const struct stand_in *udp, unsigned long request, void *argument)
{
    int real;

    if (request == FIONREAD)
        return next_datagram_size(udp, argument);
    /* Blocking mode and the like belong to the descriptor; interface queries need the family. */
    if (request != SIOCOUTQ && (_IOC_TYPE(request) != SOCK_IOC_TYPE || request < SIOCADDRT))
        return libc()->ioctl(udp->fd, request, argument);
    real = stand_in_borrow(udp);
    return real < 0 ? -1 : give_back(real, libc()->ioctl(real, request, argument));
}
