#include "io/udp.h"

#include "base/file.h"
#include "io/marks.h"
#include "io/netlink.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

enum { LISTENER_BUFFER_BYTES = 4 << 20, UPSTREAM_BUFFER_BYTES = 1 << 20 };
/* More than a full buffer holds, but an end to a sender that keeps up. */
enum { DISCARD_BATCH = 16, DISCARD_BATCHES_MAX = 512 };

bool udp_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

int udp_get_option(int fd, int level, int name)
{
    int value = 0;

    (void)getsockopt(fd, level, name, &value, &(socklen_t){ sizeof value });
    return value;
}

static int new_socket(int family)
{
    return socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool configure_listener(int fd, const struct addr *addr)
{
    /* Only root may pass the system's limit; others get as much as that allows. */
    if (!udp_set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, LISTENER_BUFFER_BYTES))
        udp_set_option(fd, SOL_SOCKET, SO_RCVBUF, LISTENER_BUFFER_BYTES);
    if (!udp_set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, LISTENER_BUFFER_BYTES))
        udp_set_option(fd, SOL_SOCKET, SO_SNDBUF, LISTENER_BUFFER_BYTES);
    if (!marks_ask_tos(fd, addr_family(addr)))
        return false;
    if (!ip_is_any(&addr->ip))
        return true;
    return udp_set_option(fd, IPPROTO_IP, IP_PKTINFO, 1) &&
           (ip_is_v4(&addr->ip) || (udp_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) &&
                                    udp_set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)));
}

void udp_yield_port(int fd, bool yields)
{
    if (fd >= 0)
        udp_set_option(fd, SOL_SOCKET, SO_REUSEADDR, yields);
}

/* The port is shared only for the moment of binding, so that no other program can join in. */
static bool bind_beside(int fd, const struct addr *addr, int rival)
{
    bool bound;
    int cause;

    if (rival < 0)
        return udp_bind(fd, addr, false);
    udp_yield_port(rival, true);
    udp_yield_port(fd, true);
    bound = udp_bind(fd, addr, false);
    cause = errno;
    udp_yield_port(rival, false);
    udp_yield_port(fd, false);
    errno = cause;
    return bound;
}

static const char *advice(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return " (stop the program that holds the port, or use another)";
    case EADDRNOTAVAIL:
        return " (use an address of this machine, or 0.0.0.0)";
    case EACCES:
        return " (use a port from 1024 up, or grant CAP_NET_BIND_SERVICE)";
    case EINVAL:
        return " (a link-local address needs its interface, as in [fe80::1%eth0]:8303)";
    case EAFNOSUPPORT:
        return " (use an IPv4 address)";
    default:
        return "";
    }
}

bool udp_listen(struct udp_socket *socket, const struct addr *addr, int rival, struct error *err)
{
    int cause;

    socket->family = addr_family(addr);
    socket->fd = new_socket(socket->family);
    if (socket->fd >= 0 && configure_listener(socket->fd, addr) &&
        bind_beside(socket->fd, addr, rival)) {
        socket->bound = udp_local_addr(socket->fd);
        socket->bound.zone = addr->zone;
        return true;
    }
    cause = errno;
    fd_close(&socket->fd);
    error_set(err, "cannot listen on \"%s\": %s%s", addr_text(addr).text, strerror(cause),
              advice(cause));
    errno = cause;
    return false;
}

static bool is_broadcast(const struct addr *addr)
{
    struct ip source;

    if (!ip_is_v4(&addr->ip))
        return addr->ip.bytes[0] == 0xff;
    return addr->ip.bytes[12] >= 224 || (!udp_source_toward(addr, &source) && errno == EACCES);
}

/* The first was bound without SO_REUSEPORT, as another midlane's is, which therefore fails. */
bool udp_listen_twice(struct udp_socket *second, const struct udp_socket *first, int rival)
{
    *second = *first;
    second->fd = -1;
    if (is_broadcast(&first->bound)) {
        errno = EOPNOTSUPP;
        return false;
    }
    second->fd = new_socket(first->family);
    return second->fd >= 0 && configure_listener(second->fd, &first->bound) &&
           udp_set_option(second->fd, SOL_SOCKET, SO_REUSEPORT, 1) &&
           udp_set_option(first->fd, SOL_SOCKET, SO_REUSEPORT, 1) &&
           bind_beside(second->fd, &first->bound, rival);
}

int udp_open(int family)
{
    int fd = new_socket(family);

    /* A server sends a map or a game state in one burst. */
    if (fd >= 0) {
        udp_set_option(fd, SOL_SOCKET, SO_RCVBUF, UPSTREAM_BUFFER_BYTES);
        marks_ask_tos(fd, family);
    }
    return fd;
}

int udp_open_beside(int connected)
{
    struct addr addr = udp_local_addr(connected);
    int fd = udp_open(addr_family(&addr));

    /* A pool's IPv6 address may be local only through a route. */
    if (fd >= 0 && !ip_is_v4(&addr.ip))
        udp_set_option(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1);
    if (fd >= 0 && !bind_beside(fd, &addr, connected))
        fd_close(&fd);
    return fd;
}

/* Linux sets Don't Fragment unless told not to. An IPv6 socket may send IPv4 too. */
void udp_set_sending(int fd, int family, uint8_t tos, bool dont_fragment)
{
    udp_set_option(fd, IPPROTO_IP, IP_TOS, tos);
    udp_set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER,
                   dont_fragment ? IP_PMTUDISC_DO : IP_PMTUDISC_DONT);
    if (family == AF_INET6) {
        udp_set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, tos);
        udp_set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, dont_fragment);
    }
}

bool udp_bind(int fd, const struct addr *addr, bool any_ip)
{
    union socket_addr where;
    socklen_t len = addr_to_socket(addr, addr_family(addr), &where);

    if (any_ip && !ip_is_v4(&addr->ip) && !udp_set_option(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1))
        return false;
    return bind(fd, &where.any, len) == 0;
}

bool udp_connect(int fd, const struct addr *addr)
{
    union socket_addr where;
    socklen_t len = addr_to_socket(addr, addr_family(addr), &where);

    return connect(fd, &where.any, len) == 0;
}

struct addr udp_local_addr(int fd)
{
    union socket_addr where = { 0 };
    socklen_t len = sizeof where;

    getsockname(fd, &where.any, &len);
    return addr_from_socket(&where.any);
}

void udp_add_control(struct msghdr *message, int level, int type, const void *data, size_t len)
{
    const struct cmsghdr header = { .cmsg_len = CMSG_LEN(len),
                                    .cmsg_level = level,
                                    .cmsg_type = type };
    uint8_t *end = (uint8_t *)message->msg_control + message->msg_controllen;

    /* The padding too, so that equal control data compares equal. */
    memset(end, 0, CMSG_SPACE(len));
    memcpy(end, &header, sizeof header);
    memcpy(end + CMSG_LEN(0), data, len);
    message->msg_controllen += CMSG_SPACE(len);
}

void udp_add_source(struct msghdr *message, const struct ip *source, unsigned interface)
{
    if (ip_is_v4(source)) {
        const struct in_pktinfo info = { (int)interface, { htonl(ip_to_v4(source)) } };

        udp_add_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
    } else {
        struct in6_pktinfo info = { .ipi6_ifindex = interface };

        memcpy(&info.ipi6_addr, source->bytes, sizeof info.ipi6_addr);
        udp_add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
}

static uint64_t ns_of(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * NS_PER_S + (uint64_t)time->tv_nsec;
}

uint64_t udp_stamp(struct msghdr *message)
{
    struct timespec stamp = { 0 };

    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c))
        if (c->cmsg_level == SOL_SOCKET && c->cmsg_type == SCM_TIMESTAMPNS)
            memcpy(&stamp, CMSG_DATA(c), sizeof stamp);
    return ns_of(&stamp);
}

uint64_t udp_last_stamp(int fd)
{
    struct timespec stamp = { 0 };

    return ioctl(fd, SIOCGSTAMPNS, &stamp) == 0 ? ns_of(&stamp) : 0;
}

static bool read_memory(int fd, uint32_t memory[SK_MEMINFO_VARS])
{
    socklen_t len = SK_MEMINFO_VARS * sizeof *memory;

    return getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &len) == 0;
}

/* The count that SO_RXQ_OVFL reports, but without waiting for a later datagram to carry it. */
uint32_t udp_take_overflow(int fd, uint32_t *seen)
{
    uint32_t memory[SK_MEMINFO_VARS] = { 0 };
    uint32_t before = *seen;

    if (read_memory(fd, memory))
        *seen = memory[SK_MEMINFO_DROPS];
    return *seen - before;
}

uint32_t udp_unread_bytes(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS] = { 0 };

    read_memory(fd, memory);
    return memory[SK_MEMINFO_RMEM_ALLOC];
}

struct udp_unread udp_discard(int fd)
{
    struct mmsghdr messages[DISCARD_BATCH] = { 0 };
    struct udp_unread unread = { 0 };

    for (int batch = 0; batch < DISCARD_BATCHES_MAX; batch++) {
        int count = recvmmsg(fd, messages, DISCARD_BATCH, MSG_DONTWAIT | MSG_TRUNC, NULL);

        for (int i = 0; i < count; i++)
            unread.bytes += messages[i].msg_len;
        unread.count += (uint32_t)MAX(count, 0);
        /* An ICMP error is reported once, ahead of the datagrams. */
        if (count < 0 ? errno == EAGAIN || batch > 0 : count < DISCARD_BATCH)
            break;
    }
    return unread;
}

struct udp_send_buffer udp_send_buffer(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS] = { 0 };

    read_memory(fd, memory);
    return (struct udp_send_buffer){ memory[SK_MEMINFO_WMEM_ALLOC], memory[SK_MEMINFO_SNDBUF] };
}

bool udp_source_toward(const struct addr *server, struct ip *source)
{
    int fd = new_socket(addr_family(server));
    bool found = fd >= 0 && udp_connect(fd, server);

    if (found)
        *source = udp_local_addr(fd).ip;
    fd_close(&fd);
    return found;
}

bool udp_is_local(const struct ip *ip)
{
    struct addr addr = { .ip = *ip };
    struct netlink_route way;
    bool is_local;
    int fd;

    if (ip_is_loopback(ip) || ip_is_any(ip))
        return true;
    fd = netlink_route_open();
    if (netlink_route_find(fd, NULL, ip, &way)) {
        is_local = way.kind == ROUTE_LOCAL;
    } else {
        /* Where netlink is forbidden. This misses IPv6 addresses that only a route makes local. */
        fd_close(&fd);
        fd = new_socket(addr_family(&addr));
        is_local = udp_bind(fd, &addr, false);
    }
    fd_close(&fd);
    return is_local;
}
