#include "io/outbox.h"

#include "base/file.h"
#include "base/writer.h"

#include <errno.h>
#include <netinet/udp.h>
#include <string.h>

/* The kernel's limits: so many pieces, and no more in all than one IPv4 datagram holds. */
enum { GSO_DATAGRAMS_MAX = 64, GSO_BYTES_MAX = 65507 };

void outbox_init(struct outbox *outbox)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    /* A kernel before 4.18 would ignore the request to cut, and send one long datagram. */
    outbox->has_gso = fd >= 0 && udp_set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
    fd_close(&fd);
}

static struct outgoing **last_of(struct outbox *outbox, int fd)
{
    return &outbox->last_by_fd[(unsigned)fd % ARRAY_LEN(outbox->last_by_fd)];
}

static void chain(struct outbox *outbox, struct outgoing *entry, int fd)
{
    struct outgoing **last = last_of(outbox, fd);

    entry->fd = fd;
    entry->next = NULL;
    entry->is_first = !*last || (*last)->fd != fd;
    if (!entry->is_first)
        (*last)->next = entry;
    *last = entry;
}

static struct msghdr *add(struct outbox *outbox, int fd, const struct tx_datagram *datagram)
{
    size_t len = datagram->header_len + datagram->len;
    struct outgoing *entry;
    struct writer w;

    if (outbox->count == OUTBOX_SLOTS || len > OUTBOX_BYTES - outbox->used)
        outbox_flush(outbox);
    w = writer_of(outbox->bytes + outbox->used, OUTBOX_BYTES - outbox->used);
    writer_bytes(&w, datagram->header, datagram->header_len);
    writer_bytes(&w, datagram->data, datagram->len);
    outbox->used += w.len;

    entry = &outbox->entries[outbox->count++];
    chain(outbox, entry, fd);
    entry->counted_len = datagram->len;
    entry->traffic = datagram->traffic;
    entry->counts = datagram->counts;
    entry->vector = (struct iovec){ w.data, w.len };
    entry->message = (struct msghdr){ .msg_iov = &entry->vector,
                                      .msg_iovlen = 1,
                                      .msg_control = entry->control };
    return &entry->message;
}

/* A plain datagram gets no ancillary data, which would take it off the kernel's fast path. */
static bool is_marked(const struct tx_datagram *datagram)
{
    return datagram->marks.tos != datagram->socket_tos || datagram->marks.ttl;
}

static void add_marks(struct msghdr *message, int family, const struct tx_datagram *datagram)
{
    if (datagram->marks.tos != datagram->socket_tos)
        marks_add_tos(message, family, datagram->marks.tos);
    if (datagram->marks.ttl)
        marks_add_ttl(message, family, datagram->marks.ttl);
}

void outbox_add_connected(struct outbox *outbox, int fd, const struct tx_datagram *datagram)
{
    struct msghdr *message = add(outbox, fd, datagram);

    /* A socket ignores what is for the other family. */
    if (is_marked(datagram)) {
        add_marks(message, AF_INET, datagram);
        add_marks(message, AF_INET6, datagram);
    }
}

_Static_assert(CMSG_SPACE(sizeof(struct in6_pktinfo)) <= MARKS_CONTROL_BYTES, "a source fits");

void outbox_add(struct outbox *outbox, const struct udp_socket *socket, const struct peer *to,
                const struct tx_datagram *datagram)
{
    struct msghdr *message = add(outbox, socket->fd, datagram);
    struct outgoing *entry = &outbox->entries[outbox->count - 1];
    /* The kernel refuses an IPv6 address on an IPv4 socket, and that is counted. */
    int family = ip_is_v4(&to->addr.ip) ? socket->family : AF_INET6;

    message->msg_name = &entry->to;
    message->msg_namelen = addr_to_socket(&to->addr, family, &entry->to);
    if (family == AF_INET6)
        entry->to.v6.sin6_scope_id = to->interface;
    if (ip_is_any(&socket->bound.ip) && !ip_is_any(&to->local.ip))
        udp_add_source(message, &to->local.ip, to->interface);
    if (is_marked(datagram))
        add_marks(message, addr_family(&to->addr), datagram);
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

    if (count > 1 || first->msg_controllen > 0)
        return sendmmsg(fd, messages, count, MSG_DONTWAIT);
    return sendto(fd, first->msg_iov->iov_base, first->msg_iov->iov_len, MSG_DONTWAIT,
                  (const struct sockaddr *)first->msg_name, first->msg_namelen) < 0
               ? -1
               : 1;
}

static bool go_the_same_way(const struct msghdr *a, const struct msghdr *b)
{
    return a->msg_namelen == b->msg_namelen && a->msg_controllen == b->msg_controllen &&
           (!a->msg_name || memcmp(a->msg_name, b->msg_name, a->msg_namelen) == 0) &&
           memcmp(a->msg_control, b->msg_control, a->msg_controllen) == 0;
}

/*
 * The kernel cuts at even steps, so only the last may be shorter, and an empty one would vanish.
 * A shorter one joins only a run: else half of all pairs would be bundles, for little gain.
 */
static bool gso_accepts(const struct msghdr *message, size_t len)
{
    size_t count = message->msg_iovlen;
    size_t step = message->msg_iov[0].iov_len;
    bool fits = len == step || (len < step && count > 1);

    return len > 0 && fits && message->msg_iov[count - 1].iov_len == step &&
           count < GSO_DATAGRAMS_MAX && count * step + len <= GSO_BYTES_MAX;
}

/* Lays out the chain from this entry on as messages, and returns how many they are. */
static unsigned pack(struct outbox *outbox, const struct outgoing *entry, bool use_gso)
{
    struct iovec *vectors = outbox->sending_vectors;
    unsigned count = 0;

    while (entry) {
        struct msghdr *message = &outbox->sending[count++].msg_hdr;

        *message = entry->message;
        message->msg_iov = vectors;
        message->msg_iovlen = 0;
        do {
            message->msg_iov[message->msg_iovlen++] = entry->vector;
            entry = entry->next;
        } while (entry && use_gso && gso_accepts(message, entry->vector.iov_len) &&
                 go_the_same_way(message, &entry->message));
        if (message->msg_iovlen > 1)
            udp_add_control(message, SOL_UDP, UDP_SEGMENT,
                            &(uint16_t){ (uint16_t)vectors->iov_len }, sizeof(uint16_t));
        vectors += message->msg_iovlen;
    }
    return count;
}

static int transmit_past_old_error(const struct outgoing *first, struct mmsghdr *messages,
                                   unsigned count)
{
    int sent = transmit(first->fd, messages, count);
    int cause = errno;

    /* A connected socket fails a send with an earlier one's ICMP error, and so forgets it. */
    if (sent < 0 && !first->message.msg_name && reason_for(cause) != DROP_SEND_BUFFER) {
        sent = transmit(first->fd, messages, count);
        first->traffic->bounced += sent > 0 || errno != cause;
    }
    return sent;
}

static void send_chain(struct outbox *outbox, const struct outgoing *entry, bool use_gso)
{
    unsigned count = pack(outbox, entry, use_gso);

    for (unsigned done = 0; entry;) {
        struct mmsghdr *messages = outbox->sending + done;
        int sent = transmit_past_old_error(entry, messages, count - done);
        size_t datagrams = 0;

        for (int i = 0; i < MAX(sent, 1); i++, done++)
            datagrams += messages[i].msg_hdr.msg_iovlen;
        /* A way that needs fragments, IPsec or a computed checksum may still take them singly. */
        if (sent < 0 && datagrams > 1) {
            count = pack(outbox, entry, false);
            done = 0;
            continue;
        }
        for (; datagrams > 0 && entry; datagrams--, entry = entry->next) {
            if (sent > 0)
                count_sent(entry);
            else
                count_failed(entry, errno);
        }
    }
}

void outbox_flush(struct outbox *outbox)
{
    bool use_gso = outbox->has_gso && outbox->count >= OUTBOX_BACKLOG;

    for (unsigned i = 0; i < outbox->count; i++) {
        const struct outgoing *entry = &outbox->entries[i];

        *last_of(outbox, entry->fd) = NULL;
        if (entry->is_first)
            send_chain(outbox, entry, use_gso);
    }
    outbox->count = 0;
    outbox->used = 0;
}
