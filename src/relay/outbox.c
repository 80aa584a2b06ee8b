#include "relay/outbox.h"

#include "base/writer.h"

#include <errno.h>
#include <string.h>

static struct msghdr *add(struct outbox *outbox, int fd, const struct parcel *parcel)
{
    size_t len = parcel->header_len + parcel->len;
    struct outgoing *entry;
    struct msghdr *message;
    struct writer w;

    if (outbox->count == OUTBOX_SLOTS || len > OUTBOX_BYTES - outbox->used)
        outbox_flush(outbox);
    w = writer_of(outbox->bytes + outbox->used, OUTBOX_BYTES - outbox->used);
    writer_bytes(&w, parcel->header, parcel->header_len);
    writer_bytes(&w, parcel->data, parcel->len);
    outbox->used += w.len;

    entry = &outbox->entries[outbox->count];
    entry->fd = fd;
    entry->counted_len = parcel->len;
    entry->traffic = parcel->traffic;
    entry->counts = parcel->counts;
    entry->vector = (struct iovec){ w.data, w.len };
    message = &outbox->messages[outbox->count++].msg_hdr;
    *message = (struct msghdr){ .msg_iov = &entry->vector, .msg_iovlen = 1 };
    return message;
}

void outbox_add_connected(struct outbox *outbox, int fd, const struct parcel *parcel)
{
    add(outbox, fd, parcel);
}

static void set_control(struct msghdr *message, int level, int type, const void *data, size_t len)
{
    struct cmsghdr *header = message->msg_control;

    *header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(len), .cmsg_level = level, .cmsg_type = type };
    memcpy(CMSG_DATA(header), data, len);
    message->msg_controllen = CMSG_SPACE(len);
}

static void set_source(struct msghdr *message, const struct peer *to)
{
    if (ip_is_v4(&to->local.ip)) {
        struct in_pktinfo info = { .ipi_spec_dst.s_addr = htonl(ip_to_v4(&to->local.ip)) };

        set_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
    } else {
        struct in6_pktinfo info = { .ipi6_ifindex = to->interface };

        memcpy(&info.ipi6_addr, to->local.ip.bytes, sizeof info.ipi6_addr);
        set_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
}

void outbox_add(struct outbox *outbox, const struct udp_socket *socket, const struct peer *to,
                const struct parcel *parcel)
{
    struct msghdr *message = add(outbox, socket->fd, parcel);
    struct outgoing *entry = &outbox->entries[outbox->count - 1];
    /* The kernel refuses an IPv6 address on an IPv4 socket, and that is counted. */
    int family = ip_is_v4(&to->addr.ip) ? socket->family : AF_INET6;

    message->msg_name = &entry->to;
    message->msg_namelen = addr_to_socket(&to->addr, family, &entry->to);
    if (family == AF_INET6)
        entry->to.v6.sin6_scope_id = to->interface;
    if (ip_is_any(&socket->bound.ip) && !ip_is_any(&to->local.ip)) {
        message->msg_control = entry->control;
        set_source(message, to);
    }
}

static enum drop reason_for(int cause)
{
    switch (cause) {
    case EAGAIN:
    case ENOBUFS:
    case ENOMEM:
        return DROP_SEND_BUFFER;
    case EMSGSIZE:
        return DROP_TOO_LARGE;
    case ECONNREFUSED:
        return DROP_REFUSED;
    default:
        return DROP_UNREACHABLE;
    }
}

static void count_sent(const struct outgoing *entry)
{
    entry->traffic->forwarded++;
    entry->traffic->forwarded_bytes += entry->counted_len;
    if (entry->counts)
        entry->counts->forwarded++;
}

static void count_failed(const struct outgoing *entry, int cause)
{
    entry->traffic->dropped[reason_for(cause)]++;
    if (entry->counts)
        entry->counts->dropped++;
}

/* Returns how many of these went, or -1 with errno set if the first did not. */
static int transmit(int fd, struct mmsghdr *messages, unsigned count)
{
    const struct msghdr *first = &messages->msg_hdr;

    if (count > 1 || first->msg_control)
        return sendmmsg(fd, messages, count, MSG_DONTWAIT);
    return sendto(fd, first->msg_iov->iov_base, first->msg_iov->iov_len, MSG_DONTWAIT,
                  (const struct sockaddr *)first->msg_name, first->msg_namelen) < 0
               ? -1
               : 1;
}

/* Sends some of a run of datagrams that share a socket, and returns how many it has dealt with. */
static unsigned send_run(struct outbox *outbox, unsigned first, unsigned count)
{
    const struct outgoing *entry = &outbox->entries[first];
    struct mmsghdr *messages = &outbox->messages[first];
    int sent = transmit(entry->fd, messages, count);

    /* A connected socket fails a send with the ICMP error of an earlier one, and so forgets it. */
    if (sent < 0 && !messages->msg_hdr.msg_name && reason_for(errno) != DROP_SEND_BUFFER) {
        sent = transmit(entry->fd, messages, count);
        entry->traffic->bounced += sent > 0;
    }
    if (sent <= 0) {
        count_failed(entry, errno);
        return 1;
    }
    for (int i = 0; i < sent; i++)
        count_sent(entry + i);
    return (unsigned)sent;
}

void outbox_flush(struct outbox *outbox)
{
    for (unsigned first = 0, end; first < outbox->count;) {
        for (end = first + 1; end < outbox->count; end++)
            if (outbox->entries[end].fd != outbox->entries[first].fd)
                break;
        first += send_run(outbox, first, end - first);
    }
    outbox->count = 0;
    outbox->used = 0;
}
