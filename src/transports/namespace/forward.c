#include "transports/namespace/forward.h"

#include "engine/observe.h"
#include "transports/held/marking.h"
#include "transports/held/pairs.h"

#include <errno.h>
#include <netinet/icmp6.h>
#include <string.h>

#include <linux/errqueue.h>

enum { ERRORS_MAX = 64, ERROR_CONTROL_BYTES = 512 };
/* <netinet/ip_icmp.h> has these, and also a struct ip. */
enum { ICMP_DEST_UNREACH = 3, ICMP_FRAG_NEEDED = 4 };

static struct mirrors *mirrors_of(const struct mirror *mirror)
{
    return CONTAINER_OF(mirror->sock.holder, struct mirrors, holder);
}

/* For any other the host chooses the way, since it alone knows the whole of its routing. */
static bool needs_interface(const struct ip *ip)
{
    return ip_is_multicast(ip) || (ip_is_v4(ip) ? ip_to_v4(ip) == INADDR_BROADCAST
                                                : ip->bytes[0] == 0xfe && ip->bytes[1] >> 6 == 2);
}

static void describe(struct handover *header, const struct frame *frame, unsigned interface)
{
    struct msghdr message = { .msg_control = header->control };

    if (!needs_interface(&frame->to.ip) && !needs_interface(&frame->from.ip))
        interface = 0;
    if (!ip_is_v4(&frame->to.ip))
        header->address.v6.sin6_scope_id = interface;
    udp_add_source(&message, &frame->from.ip, interface);
    marks_add_ttl(&message, addr_family(&frame->to), frame->ttl);
    marks_add_tos(&message, addr_family(&frame->to), frame->tos);
    header->control_len = message.msg_controllen;
}

static void on_sent(void *arg, const struct frame *frame, unsigned interface, uint64_t sent_ns)
{
    struct mirrors *mirrors = arg;
    struct shard *shard = mirrors->holder.shard;
    struct mirror *mirror = mirrors_find(mirrors, &frame->from);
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
    mirror->source[ip_family_index(&frame->from.ip)] = frame->from.ip;
    header.address_len = addr_to_socket(&frame->to, mirror->family, &to);
    memcpy(&header.address, &to, sizeof to);
    describe(&header, frame, interface);
    pairs_send(&mirror->sock, &header, frame->data, frame->len);
}

void forward_read_wire(struct mirrors *mirrors, unsigned most)
{
    wire_read(&mirrors->shared->wire, most, mirrors->holder.shard->worker->inbox.slots[0], on_sent,
              mirrors);
}

/* Returns whether it was sent to a group. */
static bool read_arrival(const struct handover *header, struct frame *frame, unsigned *interface)
{
    struct msghdr message = { .msg_control = (void *)header->control,
                              .msg_controllen = header->control_len };
    struct marks marks = marking_of_received(header);
    bool is_broadcast = false;

    frame->ttl = marks.ttl;
    frame->tos = marks.tos;
    for (struct cmsghdr *c = CMSG_FIRSTHDR(&message); c; c = CMSG_NXTHDR(&message, c)) {
        bool v4 = c->cmsg_level == IPPROTO_IP;
        union {
            struct in_pktinfo v4;
            struct in6_pktinfo v6;
        } value = { .v6 = { .ipi6_ifindex = 0 } };

        memcpy(&value, CMSG_DATA(c), MIN(sizeof value, c->cmsg_len - CMSG_LEN(0)));
        if (v4 && c->cmsg_type == IP_PKTINFO) {
            frame->to.ip = ip_from_v4(ntohl(value.v4.ipi_addr.s_addr));
            *interface = (unsigned)value.v4.ipi_ifindex;
            is_broadcast = value.v4.ipi_addr.s_addr != value.v4.ipi_spec_dst.s_addr;
        } else if (!v4 && c->cmsg_type == IPV6_PKTINFO) {
            memcpy(frame->to.ip.bytes, &value.v6.ipi6_addr, sizeof frame->to.ip.bytes);
            *interface = value.v6.ipi6_ifindex;
        }
    }
    return is_broadcast || ip_is_multicast(&frame->to.ip);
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
    frame.to.ip = mirror->source[ip_family_index(&frame.from.ip)];
    /* Each mirror on the port has a copy, and the twin hands one to all of the program's. */
    if (read_arrival(header, &frame, &interface) && mirrors_find(mirrors, &frame.to) != mirror)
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

    frame.from.ip = mirror->source[ip_family_index(&frame.to.ip)];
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

const struct way_back forward_way_back = {
    .tell = tell, .read_errors = read_errors, .forget = mirror_forget, .owns_options = true
};
