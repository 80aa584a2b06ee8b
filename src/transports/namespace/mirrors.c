#include "transports/namespace/mirrors.h"

#include "base/file.h"
#include "engine/observe.h"
#include "transports/held/pairs.h"
#include "transports/namespace/trap.h"

#include <errno.h>
#include <netinet/icmp6.h>
#include <stdlib.h>
#include <string.h>

#include <linux/errqueue.h>

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif

enum { ERRORS_MAX = 64, ERROR_CONTROL_BYTES = 512 };
/* <netinet/ip_icmp.h> has these, and also a struct ip. */
enum { ICMP_DEST_UNREACH = 3, ICMP_FRAG_NEEDED = 4 };

struct option {
    int level;
    int name;
};

/* What decides whether a bind succeeds. */
static const struct option binding_options[] = {
    { SOL_SOCKET, SO_REUSEADDR }, { SOL_SOCKET, SO_REUSEPORT },  { SOL_SOCKET, SO_BINDTOIFINDEX },
    { IPPROTO_IP, IP_FREEBIND },  { IPPROTO_IPV6, IPV6_V6ONLY },
};

/* All that a packet is rebuilt from. The twin has already checked SO_BROADCAST. */
static const struct option mirror_options[] = {
    { SOL_SOCKET, SO_BROADCAST },        { IPPROTO_IP, IP_PKTINFO },
    { IPPROTO_IP, IP_RECVTTL },          { IPPROTO_IP, IP_RECVTOS },
    { IPPROTO_IP, IP_RECVERR },          { IPPROTO_IPV6, IPV6_RECVPKTINFO },
    { IPPROTO_IPV6, IPV6_RECVHOPLIMIT }, { IPPROTO_IPV6, IPV6_RECVTCLASS },
    { IPPROTO_IPV6, IPV6_RECVERR },      { IPPROTO_IP, IP_MULTICAST_ALL },
};

static int get_option(int fd, int level, int name)
{
    int value = 0;

    (void)getsockopt(fd, level, name, &value, &(socklen_t){ sizeof value });
    return value;
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static void copy_option(int from, int to, int level, int name)
{
    set_option(to, level, name, get_option(from, level, name));
}

bool pin_port(int fd, uint16_t port)
{
    return set_option(fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, (int)((uint32_t)port << 16 | port));
}

static struct mirrors *mirrors_of(const struct mirror *mirror)
{
    return CONTAINER_OF(mirror->sock.holder, struct mirrors, holder);
}

static int open_like(int fd, int family, const union socket_addr *address, socklen_t len)
{
    const union socket_addr anywhere = { .v6.sin6_family = (sa_family_t)family };
    int real = udp_open(family);

    if (real < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(mirror_options); i++)
        set_option(real, mirror_options[i].level, mirror_options[i].name, 1);
    for (size_t i = 0; i < host_option_count; i++)
        if (!host_options[i].is_membership)
            copy_option(fd, real, host_options[i].level, host_options[i].name);
    set_option(real, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    for (size_t i = 0; address && i < ARRAY_LEN(binding_options); i++)
        copy_option(fd, real, binding_options[i].level, binding_options[i].name);
    if (bind(real, address ? &address->any : &anywhere.any, address ? len : sizeof anywhere) != 0)
        fd_close(&real);
    return real;
}

struct mirror *mirror_take(struct mirrors *mirrors, int fd, const union socket_addr *address,
                           socklen_t len)
{
    int family = get_option(fd, SOL_SOCKET, SO_DOMAIN);
    int real = open_like(fd, family, address, len);
    struct mirror *mirror;
    struct addr bound;
    bool v6only;
    int error;

    if (real < 0)
        return NULL;
    bound = udp_local_addr(real);
    v6only = family == AF_INET6 && get_option(real, IPPROTO_IPV6, IPV6_V6ONLY);
    for (mirror = mirrors->by_port[bound.port]; mirror; mirror = mirror->next) {
        if (mirror->users && addr_equal(&mirror->bound, &bound) && mirror->family == family &&
            mirror->v6only == v6only) {
            fd_close(&real);
            mirror->users++;
            return mirror;
        }
    }
    mirror = malloc(sizeof *mirror);
    if (!mirror) {
        fd_close(&real);
        return NULL;
    }
    *mirror = (struct mirror){ .next = mirrors->by_port[bound.port],
                               .bound = bound,
                               .family = family,
                               .v6only = v6only,
                               .users = 1,
                               .source = { bound.ip, bound.ip } };
    mirrors->by_port[bound.port] = mirror;
    error = held_socket_init(&mirror->sock, &mirrors->holder)
                ? held_socket_adopt(&mirror->sock, &real)
                : ENOMEM;
    if (!error)
        return mirror;
    fd_close(&real);
    held_socket_free(&mirror->sock);
    errno = error;
    return NULL;
}

void mirror_release(struct mirror *mirror)
{
    if (mirror && --mirror->users == 0)
        held_socket_close(&mirror->sock);
}

static void forget(struct held_socket *sock)
{
    struct mirror *mirror = CONTAINER_OF(sock, struct mirror, sock);
    struct mirror **link = &mirrors_of(mirror)->by_port[mirror->bound.port];

    while (*link != mirror)
        link = &(*link)->next;
    *link = mirror->next;
}

bool mirrors_port_is_closing(const struct mirrors *mirrors, uint16_t port)
{
    const struct mirror *mirror = mirrors->by_port[port];

    while (mirror && mirror->users)
        mirror = mirror->next;
    return mirror != NULL;
}

static int family_index(const struct ip *ip)
{
    return ip_is_v4(ip) ? FAMILY_V4 : FAMILY_V6;
}

/* The one that has this address, as the kernel would choose; else any on the port, or NULL. */
static struct mirror *mirror_at(const struct mirrors *mirrors, const struct addr *addr)
{
    struct mirror *best = NULL;

    for (struct mirror *mirror = mirrors->by_port[addr->port]; mirror; mirror = mirror->next) {
        if (!mirror->users || (ip_is_v4(&addr->ip) ? mirror->v6only : mirror->family == AF_INET))
            continue;
        if (ip_equal(&mirror->bound.ip, &addr->ip))
            return mirror;
        if (!best || ip_is_any(&mirror->bound.ip))
            best = mirror;
    }
    return best;
}

static bool is_multicast(const struct ip *ip)
{
    return ip_is_v4(ip) ? IN_MULTICAST(ip_to_v4(ip)) : ip->bytes[0] == 0xff;
}

/* For any other the host chooses the way, since it alone knows the whole of its routing. */
static bool needs_interface(const struct ip *ip)
{
    return is_multicast(ip) || (ip_is_v4(ip) ? ip_to_v4(ip) == INADDR_BROADCAST
                                             : ip->bytes[0] == 0xfe && ip->bytes[1] >> 6 == 2);
}

static void describe(struct handover *header, const struct frame *frame, unsigned interface)
{
    struct msghdr message = { .msg_control = header->control };
    const int ttl = frame->ttl;
    const int tos = frame->tos;

    if (!needs_interface(&frame->to.ip) && !needs_interface(&frame->from.ip))
        interface = 0;
    if (ip_is_v4(&frame->to.ip)) {
        const struct in_pktinfo info = { (int)interface, { htonl(ip_to_v4(&frame->from.ip)) } };

        udp_add_control(&message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
        udp_add_control(&message, IPPROTO_IP, IP_TTL, &ttl, sizeof ttl);
        udp_add_control(&message, IPPROTO_IP, IP_TOS, &tos, sizeof tos);
    } else {
        struct in6_pktinfo info = { .ipi6_ifindex = interface };

        memcpy(&info.ipi6_addr, frame->from.ip.bytes, sizeof info.ipi6_addr);
        header->address.v6.sin6_scope_id = interface;
        udp_add_control(&message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
        udp_add_control(&message, IPPROTO_IPV6, IPV6_HOPLIMIT, &ttl, sizeof ttl);
        udp_add_control(&message, IPPROTO_IPV6, IPV6_TCLASS, &tos, sizeof tos);
    }
    header->control_len = message.msg_controllen;
}

static void on_sent(void *arg, const struct frame *frame, unsigned interface, uint64_t sent_ns)
{
    struct mirrors *mirrors = arg;
    struct shard *shard = mirrors->holder.shard;
    struct mirror *mirror = mirror_at(mirrors, &frame->from);
    struct handover header = { HANDOVER_MAGIC, HANDOVER_DATAGRAM };
    union socket_addr to = { 0 };

    worker_read_clock(shard->worker);
    worker_note_arrival(shard->worker, sent_ns);
    if (!mirror)
        escapes_note(mirrors->shared->escapes, 0,
                     "sent from a port that midlane did not see it bind");
    if (!mirror || frame->len < frame->size) {
        observe_rejected(shard, UP, &(struct peer){ frame->from, frame->to }, frame->data,
                         frame->len, mirror ? DROP_RECEIVE_OVERFLOW : DROP_UNREACHABLE);
        return;
    }
    mirror->source[family_index(&frame->from.ip)] = frame->from.ip;
    header.address_len = addr_to_socket(&frame->to, mirror->family, &to);
    memcpy(&header.address, &to, sizeof to);
    describe(&header, frame, interface);
    pairs_send(&mirror->sock, &header, frame->data, frame->len);
}

void mirrors_read_wire(struct mirrors *mirrors, unsigned most)
{
    wire_read(&mirrors->shared->wire, most, mirrors->holder.shard->worker->inbox.slots[0], on_sent,
              mirrors);
}

/* Returns whether it was sent to a group. */
static bool read_arrival(const struct handover *header, struct frame *frame, unsigned *interface)
{
    struct msghdr message = { .msg_control = (void *)header->control,
                              .msg_controllen = header->control_len };
    bool is_broadcast = false;

    for (struct cmsghdr *c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c)) {
        bool v4 = c->cmsg_level == IPPROTO_IP;
        union {
            struct in_pktinfo v4;
            struct in6_pktinfo v6;
            int number;
        } value = { .v6 = { .ipi6_ifindex = 0 } };

        memcpy(&value, CMSG_DATA(c), MIN(sizeof value, c->cmsg_len - CMSG_LEN(0)));
        if (v4 && c->cmsg_type == IP_PKTINFO) {
            frame->to.ip = ip_from_v4(ntohl(value.v4.ipi_addr.s_addr));
            *interface = (unsigned)value.v4.ipi_ifindex;
            is_broadcast = value.v4.ipi_addr.s_addr != value.v4.ipi_spec_dst.s_addr;
        } else if (!v4 && c->cmsg_type == IPV6_PKTINFO) {
            memcpy(frame->to.ip.bytes, &value.v6.ipi6_addr, sizeof frame->to.ip.bytes);
            *interface = value.v6.ipi6_ifindex;
        } else if (c->cmsg_type == (v4 ? IP_TTL : IPV6_HOPLIMIT)) {
            frame->ttl = (uint8_t)value.number;
        } else if (c->cmsg_type == (v4 ? IP_TOS : IPV6_TCLASS)) {
            frame->tos = c->cmsg_len == CMSG_LEN(1) ? *CMSG_DATA(c) : (uint8_t)value.number;
        }
    }
    return is_broadcast || is_multicast(&frame->to.ip);
}

static bool tell(const struct held_socket *sock, const struct handover *header, const uint8_t *data,
                 size_t len)
{
    const struct mirror *mirror = CONTAINER_OF(sock, struct mirror, sock);
    const struct mirrors *mirrors = mirrors_of(mirror);
    struct frame frame = { addr_from_socket(&header->address.any), mirror->bound, data, len };
    unsigned interface = LOOPBACK_INDEX;

    errno = EPIPE;
    if (!mirror->users)
        return false;
    frame.to.ip = mirror->source[family_index(&frame.from.ip)];
    /* Each mirror on the port has a copy, and the twin hands one to all of the program's. */
    if (read_arrival(header, &frame, &interface) && mirror_at(mirrors, &frame.to) != mirror)
        return true;
    if (wire_write(&mirrors->shared->wire, &frame, interface))
        return true;
    errno = EAGAIN;
    return false;
}

/* "Too big" is kept from the twin, which would begin to cut datagrams into fragments. */
static bool is_for_program(const struct sock_extended_err *error)
{
    if (error->ee_origin == SO_EE_ORIGIN_ICMP)
        return error->ee_type != ICMP_DEST_UNREACH || error->ee_code != ICMP_FRAG_NEEDED;
    return error->ee_origin == SO_EE_ORIGIN_ICMP6 && error->ee_type != ICMP6_PACKET_TOO_BIG;
}

static void pass_error_on(const struct mirror *mirror, struct msghdr *message, size_t len)
{
    struct frame frame = { mirror->bound, addr_from_socket(message->msg_name),
                           message->msg_iov->iov_base, len };

    frame.from.ip = mirror->source[family_index(&frame.to.ip)];
    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        struct {
            struct sock_extended_err error;
            union socket_addr sender;
        } news = { 0 };
        struct addr sender;

        if (c->cmsg_type != (c->cmsg_level == IPPROTO_IP ? IP_RECVERR : IPV6_RECVERR))
            continue;
        memcpy(&news, CMSG_DATA(c), MIN(sizeof news, c->cmsg_len - CMSG_LEN(0)));
        sender = addr_from_socket(&news.sender.any);
        if (is_for_program(&news.error))
            wire_write_error(&mirrors_of(mirror)->shared->wire, &frame, &sender.ip,
                             news.error.ee_type, news.error.ee_code);
    }
}

static void read_errors(const struct held_socket *sock)
{
    const struct mirror *mirror = CONTAINER_OF(sock, struct mirror, sock);

    for (int i = 0; i < ERRORS_MAX; i++) {
        _Alignas(struct cmsghdr) uint8_t control[ERROR_CONTROL_BYTES];
        uint8_t quote[FRAME_ERROR_MAX - 2 * FRAME_HEADERS_MAX];
        union socket_addr to = { 0 };
        struct iovec part = { quote, sizeof quote };
        struct msghdr message = { &to, sizeof to, &part, 1, control, sizeof control };
        ssize_t len = recvmsg(sock->real.fd, &message, MSG_ERRQUEUE | MSG_DONTWAIT);

        if (len < 0)
            return;
        if (mirror->users)
            pass_error_on(mirror, &message, (size_t)len);
    }
}

const struct way_back mirror_way = {
    .tell = tell, .read_errors = read_errors, .forget = forget, .owns_options = true
};
