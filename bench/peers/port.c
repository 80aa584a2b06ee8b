#include "peers/port.h"

#include "base/clock.h"
#include "base/file.h"
#include "io/udp.h"
#include "peers/frames.h"

#include <poll.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { SOCKET_BUFFER_BYTES = 4 << 20 };

struct slot {
    struct iovec span;
    union socket_addr peer;
    alignas(struct cmsghdr) uint8_t
        control[CMSG_SPACE(sizeof(struct in_pktinfo)) + CMSG_SPACE(sizeof(struct timespec))];
    uint8_t frame_header[FRAME_HEADER_BYTES];
    uint8_t data[PORT_DATAGRAM_MAX];
};

_Static_assert(offsetof(struct slot, data) - offsetof(struct slot, frame_header) ==
                   FRAME_HEADER_BYTES,
               "a frame is sent in one piece");

struct batch {
    struct mmsghdr messages[PORT_BATCH];
    struct slot slots[PORT_BATCH];
    size_t count;
};

struct port {
    int fd;
    struct addr local;
    int frames_fd; /* -1 if datagrams leave by fd. */
    struct sockaddr_ll device;
    struct batch in;
    struct batch out;
    struct writer draft;
    struct path draft_path;
    uint64_t bytes_sent;
    uint64_t datagrams_sent;
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static bool configure(int fd, unsigned options)
{
    return (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES) ||
            set_option(fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES)) &&
           set_option(fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES) &&
           set_option(fd, IPPROTO_IP, IP_PKTINFO, (options & PORT_ADDRESSES) != 0) &&
           set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, (options & PORT_STAMPS) != 0);
}

static struct msghdr *slot_prepare(struct batch *batch, size_t index, size_t len)
{
    struct slot *slot = &batch->slots[index];

    slot->span = (struct iovec){ slot->data, len };
    batch->messages[index].msg_hdr = (struct msghdr){
        .msg_name = &slot->peer,
        .msg_namelen = sizeof(slot->peer.v4),
        .msg_iov = &slot->span,
        .msg_iovlen = 1,
        .msg_control = slot->control,
        .msg_controllen = sizeof(slot->control),
    };
    return &batch->messages[index].msg_hdr;
}

struct port *port_new(const struct addr *local, const char *device, unsigned options,
                      struct error *err)
{
    struct port *port = calloc(1, sizeof(*port));
    union socket_addr name;
    socklen_t name_len = addr_to_socket(local, AF_INET, &name);

    if (!port) {
        error_no_memory(err);
        return NULL;
    }
    port->in.count = PORT_BATCH;
    port->local = *local;
    port->frames_fd = -1;
    port->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (port->fd < 0 || !configure(port->fd, options) || bind(port->fd, &name.any, name_len) != 0) {
        error_errno(err, "cannot open %s", addr_text(local).text);
        port_free(port);
        return NULL;
    }
    if (device && ((port->frames_fd = frames_open(device, &port->device)) < 0 ||
                   !set_option(port->frames_fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES))) {
        error_errno(err, "cannot send frames on \"%s\"", device);
        port_free(port);
        return NULL;
    }
    return port;
}

void port_free(struct port *port)
{
    if (!port)
        return;
    fd_close(&port->fd);
    fd_close(&port->frames_fd);
    free(port);
}

void port_wait(struct port *port, uint64_t deadline_ns)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t left_ns = deadline_ns - MIN(now_ns, deadline_ns);
    struct timespec left = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };
    struct pollfd wanted = { .fd = port->fd, .events = POLLIN };

    if (left_ns > 0)
        ppoll(&wanted, 1, &left, NULL);
}

static void read_control(struct msghdr *header, struct arrival *arrival)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header); item; item = CMSG_NXTHDR(header, item)) {
        struct in_pktinfo info;
        struct timespec stamp;

        if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO) {
            memcpy(&info, CMSG_DATA(item), sizeof(info));
            arrival->to = ntohl(info.ipi_addr.s_addr);
        } else if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
            memcpy(&stamp, CMSG_DATA(item), sizeof(stamp));
            arrival->unix_ns = (uint64_t)stamp.tv_sec * NS_PER_S + (uint64_t)stamp.tv_nsec;
        }
    }
}

size_t port_receive(struct port *port, bool block, struct arrival out[PORT_BATCH])
{
    struct batch *in = &port->in;
    int count;

    for (size_t i = 0; i < in->count; i++)
        slot_prepare(in, i, PORT_DATAGRAM_MAX);
    count =
        recvmmsg(port->fd, in->messages, PORT_BATCH, block ? MSG_WAITFORONE : MSG_DONTWAIT, NULL);
    in->count = (size_t)MAX(count, 0);
    for (size_t i = 0; i < in->count; i++) {
        out[i] = (struct arrival){
            .data = in->slots[i].data,
            .len = in->messages[i].msg_len,
            .from = addr_from_socket(&in->slots[i].peer.any),
        };
        read_control(&in->messages[i].msg_hdr, &out[i]);
    }
    return in->count;
}

static void write_source(struct msghdr *header, uint32_t source)
{
    struct in_pktinfo info = { .ipi_spec_dst.s_addr = htonl(source) };

    header->msg_controllen = 0;
    if (source)
        udp_add_control(header, IPPROTO_IP, IP_PKTINFO, &info, sizeof(info));
}

static void send_batch(struct port *port)
{
    struct batch *out = &port->out;
    int fd = port->frames_fd >= 0 ? port->frames_fd : port->fd;

    for (size_t done = 0; done < out->count;) {
        int sent = sendmmsg(fd, &out->messages[done], (unsigned)(out->count - done), 0);

        done += (size_t)MAX(sent, 1);
    }
    out->count = 0;
}

static void address_datagram(struct port *port)
{
    struct batch *out = &port->out;

    write_source(slot_prepare(out, out->count, port->draft.len), port->draft_path.source);
    addr_to_socket(&port->draft_path.to, AF_INET, &out->slots[out->count].peer);
}

static void address_frame(struct port *port)
{
    struct batch *out = &port->out;
    struct slot *slot = &out->slots[out->count];
    struct writer header = writer_of(slot->frame_header, FRAME_HEADER_BYTES);
    struct addr from = port->local;

    if (port->draft_path.source)
        from.ip = ip_from_v4(port->draft_path.source);
    frames_write_header(&header, &port->device, &from, &port->draft_path.to, port->draft.len);
    slot->span = (struct iovec){ slot->frame_header, FRAME_HEADER_BYTES + port->draft.len };
    out->messages[out->count].msg_hdr = (struct msghdr){ .msg_iov = &slot->span, .msg_iovlen = 1 };
}

static void queue_draft(struct port *port)
{
    struct batch *out = &port->out;

    if (port->draft.len == 0)
        return;
    if (port->frames_fd >= 0)
        address_frame(port);
    else
        address_datagram(port);
    port->bytes_sent += port->draft.len;
    port->datagrams_sent++;
    port->draft.len = 0;
    if (++out->count == PORT_BATCH)
        send_batch(port);
}

struct writer *port_draft(const struct path *path)
{
    struct port *port = path->port;

    queue_draft(port);
    port->draft = writer_of(port->out.slots[port->out.count].data, PORT_DATAGRAM_MAX);
    port->draft_path = *path;
    return &port->draft;
}

void port_flush(struct port *port)
{
    queue_draft(port);
    send_batch(port);
}

uint64_t port_bytes_sent(const struct port *port)
{
    return port->bytes_sent;
}

uint64_t port_datagrams_sent(const struct port *port)
{
    return port->datagrams_sent;
}
