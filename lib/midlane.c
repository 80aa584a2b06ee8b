/* send_proxy() and rec_proxy(). */
#pragma GCC visibility push(default)
#include <midlane.h>
#pragma GCC visibility pop

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>

#include "connected.h"
#include "envelope.h"
#include "proxy.h"

/* No UDP datagram is longer, so a larger buffer is as good as one of this size. */
enum { DATAGRAM_MAX = 65535 };

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static ssize_t fail(int error)
{
    errno = error;
    return -1;
}

static int socket_option(int fd, int name)
{
    int value = -1;
    socklen_t len = sizeof value;

    return getsockopt(fd, SOL_SOCKET, name, &value, &len) == 0 ? value : -1;
}

static bool is_udp(int fd)
{
    return socket_option(fd, SO_PROTOCOL) == IPPROTO_UDP &&
           socket_option(fd, SO_TYPE) == SOCK_DGRAM;
}

/* Reads an address that the kernel has accepted. False if it stands for the connected peer. */
static bool named_destination(int family, const struct sockaddr *to, socklen_t to_len,
                              struct midlane_endpoint *destination)
{
    union socket_address address = { .v6 = { 0 } };

    if (!to)
        return false;
    memcpy(&address, to, smaller(to_len, sizeof address));
    if (family == AF_INET)
        address.any.sa_family = AF_INET; /* Linux takes AF_UNSPEC here too. */
    return midlane_endpoint_from_address(destination, &address, to_len);
}

static ssize_t send_enveloped(const struct proxy *proxy, int fd, const void *buf, size_t len,
                              int flags, const struct sockaddr *to, socklen_t to_len)
{
    uint8_t envelope[ENVELOPE_SIZE];
    struct iovec parts[] = { { envelope, sizeof envelope },
                             { (void *)proxy->link, proxy->link[0] ? sizeof proxy->link : 0 },
                             { (void *)buf, len } };
    union socket_address address;
    struct msghdr message = { .msg_name = &address, .msg_iov = parts, .msg_iovlen = 3 };
    int family = socket_option(fd, SO_DOMAIN);
    struct midlane_endpoint destination;
    const struct midlane_endpoint *lab;
    bool connected;

    /* The kernel checks the call as it stands and sends nothing, so the errors are its own. */
    if (sendto(fd, buf, len, flags | MSG_PROBE_ONLY, to, to_len) < 0)
        return -1;
    connected = midlane_connected_peer(fd, proxy, &destination);
    if (!named_destination(family, to, to_len, &destination) && !connected)
        return fail(EDESTADDRREQ);
    midlane_endpoint_settle(&destination);
    lab = midlane_proxy_towards(proxy, &destination);
    if (!lab)
        return fail(ENETUNREACH);
    midlane_envelope_write(envelope, proxy->link[0] ? ENVELOPE_TO_BY_LINK : ENVELOPE_TO,
                           &destination);
    message.msg_namelen = midlane_endpoint_to_address(lab, family, &address);
    return sendmsg(fd, &message, flags) < 0 ? -1 : (ssize_t)len;
}

ssize_t send_proxy(int fd, const void *buf, size_t len, int flags, const struct sockaddr *to,
                   socklen_t to_len)
{
    const struct proxy *proxy = midlane_proxy_get();
    int saved_errno = errno;
    ssize_t result;

    if (proxy->mode == PROXY_OFF || !is_udp(fd))
        result = sendto(fd, buf, len, flags, to, to_len);
    else if (proxy->mode == PROXY_UNUSABLE)
        result = fail(EINVAL);
    else /* MSG_MORE would put the next call's envelope in the middle of this datagram. */
        result = send_enveloped(proxy, fd, buf, len, flags & ~MSG_MORE, to, to_len);
    if (result >= 0)
        errno = saved_errno;
    return result;
}

/* Only the lab may name a sender: from anyone else, an envelope is just data. */
static bool open_envelope(const struct proxy *proxy, const uint8_t *envelope, size_t received,
                          union socket_address *source, socklen_t *source_len)
{
    struct midlane_endpoint carrier;
    struct midlane_endpoint sender;

    if (!midlane_endpoint_from_address(&carrier, source, *source_len) ||
        !midlane_proxy_is_at(proxy, &carrier) ||
        !midlane_envelope_read(envelope, received, ENVELOPE_FROM, &sender) ||
        midlane_endpoint_is_ipv4(&sender) != midlane_endpoint_is_ipv4(&carrier))
        return false;
    *source_len = midlane_endpoint_to_address(&sender, source->any.sa_family, source);
    return true;
}

/* Joins up a bare datagram, whose first bytes were read into the envelope's place. */
static void rejoin(uint8_t *buf, size_t len, const uint8_t head[ENVELOPE_SIZE])
{
    if (len > ENVELOPE_SIZE)
        memmove(&buf[ENVELOPE_SIZE], buf, len - ENVELOPE_SIZE);
    if (len > 0)
        memcpy(buf, head, smaller(len, ENVELOPE_SIZE));
}

static ssize_t receive_enveloped(const struct proxy *proxy, int fd, void *buf, size_t len,
                                 int flags, struct sockaddr *from, socklen_t *from_len)
{
    uint8_t envelope[ENVELOPE_SIZE];
    struct iovec parts[] = { { envelope, sizeof envelope }, { buf, smaller(len, DATAGRAM_MAX) } };
    union socket_address source;
    struct msghdr message = {
        .msg_name = &source, .msg_namelen = sizeof source, .msg_iov = parts, .msg_iovlen = 2
    };
    struct midlane_endpoint peer;
    ssize_t received;
    size_t size;

    (void)midlane_connected_peer(fd, proxy, &peer);
    /* One read takes envelope and payload together, so threads never split a datagram. */
    received = recvmsg(fd, &message, flags | MSG_TRUNC);
    if (received < 0)
        return -1;
    size = (size_t)received;
    if (open_envelope(proxy, envelope, size, &source, &message.msg_namelen))
        size -= ENVELOPE_SIZE;
    else if (buf)
        rejoin(buf, smaller(size, len), envelope);
    else if (smaller(size, len) > 0)
        return fail(EFAULT);
    if (from) {
        if (!from_len || *from_len > INT_MAX)
            return fail(from_len ? EINVAL : EFAULT);
        memcpy(from, &source, smaller(*from_len, message.msg_namelen));
        *from_len = message.msg_namelen;
    }
    return (ssize_t)(flags & MSG_TRUNC ? size : smaller(size, len));
}

ssize_t rec_proxy(int fd, void *buf, size_t len, int flags, struct sockaddr *from,
                  socklen_t *from_len)
{
    const struct proxy *proxy = midlane_proxy_get();
    int saved_errno = errno;
    ssize_t result;

    if (proxy->mode == PROXY_OFF || (flags & MSG_ERRQUEUE) || !is_udp(fd))
        result = recvfrom(fd, buf, len, flags, from, from_len);
    else if (proxy->mode == PROXY_UNUSABLE)
        result = fail(EINVAL);
    else
        result = receive_enveloped(proxy, fd, buf, len, flags, from, from_len);
    if (result >= 0)
        errno = saved_errno;
    return result;
}
