#include "transports/namespace/wire.h"

#include "base/file.h"
#include "io/inbox.h"
#include "transports/namespace/twin.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <sys/mman.h>

enum {
    SLOT_BYTES = 2048,
    BLOCK_BYTES = 65536,
    RING_BYTES = WIRE_SLOTS * SLOT_BYTES,
    /* For datagrams that fit no slot, as far as the system allows. */
    LARGE_BUFFER_BYTES = 8 << 20,
};

_Static_assert(sizeof(struct tpacket2_hdr) % TPACKET_ALIGNMENT == 0, "the address follows at once");

static bool take_only_outgoing(int fd)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = { ARRAY_LEN(program), program };

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

/* A ring, because without privilege a receive buffer holds only a few hundred packets. */
static bool map_ring(struct wire *wire)
{
    const struct tpacket_req shape = { BLOCK_BYTES, RING_BYTES / BLOCK_BYTES, SLOT_BYTES,
                                       WIRE_SLOTS };
    void *ring = MAP_FAILED;

    if (udp_set_option(wire->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) &&
        udp_set_option(wire->fd, SOL_PACKET, PACKET_COPY_THRESH, 1) &&
        setsockopt(wire->fd, SOL_PACKET, PACKET_RX_RING, &shape, sizeof shape) == 0)
        ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, wire->fd, 0);
    wire->ring = ring == MAP_FAILED ? NULL : ring;
    return wire->ring != NULL;
}

bool wire_open(struct wire *wire, int fd, uint32_t mark, struct error *err)
{
    const struct sockaddr_ll everywhere = { AF_PACKET, htons(ETH_P_ALL) };

    *wire = (struct wire){ fd };
    return (fd >= 0 && udp_set_option(fd, SOL_SOCKET, SO_MARK, (int)mark) &&
            udp_set_option(fd, SOL_SOCKET, SO_RCVBUF, LARGE_BUFFER_BYTES) &&
            udp_set_option(fd, SOL_PACKET, PACKET_QDISC_BYPASS, 1) && take_only_outgoing(fd) &&
            map_ring(wire) &&
            bind(fd, (const struct sockaddr *)&everywhere, sizeof everywhere) == 0) ||
           error_errno(err, "cannot open a packet socket in a network namespace");
}

void wire_close(struct wire *wire)
{
    if (wire->ring)
        munmap(wire->ring, RING_BYTES);
    wire->ring = NULL;
    fd_close(&wire->fd);
}

void wire_read(struct wire *wire, unsigned most, uint8_t *spare, wire_visit *visit, void *arg)
{
    for (unsigned i = 0; i < most; i++) {
        uint8_t *bytes = wire->ring + (size_t)wire->next * SLOT_BYTES;
        struct tpacket2_hdr *slot = (void *)bytes;
        const struct sockaddr_ll *way = (void *)(bytes + sizeof *slot);
        uint32_t status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
        struct reader packet;
        struct frame frame;
        struct skip why;
        ssize_t len;

        if (!(status & TP_STATUS_USER))
            return;
        packet = reader_of(bytes + slot->tp_net, slot->tp_snaplen);
        if ((status & TP_STATUS_COPY) &&
            (len = recv(wire->fd, spare, INBOX_SLOT_BYTES, MSG_DONTWAIT)) > 0)
            packet = reader_of(spare, (size_t)len);
        if (frame_read(LINK_TYPE_RAW_IP, packet, &frame, &why))
            visit(arg, &frame, (unsigned)way->sll_ifindex, slot->tp_sec * NS_PER_S + slot->tp_nsec);
        __atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
        wire->next = (wire->next + 1) % WIRE_SLOTS;
    }
}

uint32_t wire_take_overflow(const struct wire *wire)
{
    struct tpacket_stats counts = { 0 };
    socklen_t len = sizeof counts;

    (void)getsockopt(wire->fd, SOL_PACKET, PACKET_STATISTICS, &counts, &len);
    return counts.tp_drops;
}

static bool write_packet(const struct wire *wire, const struct ip *to, unsigned interface,
                         const struct writer *headers, const uint8_t *data, size_t len)
{
    /* To the broadcast MAC, which every interface takes and none answers with ICMP. */
    struct sockaddr_ll way = {
        .sll_family = AF_PACKET,
        .sll_protocol = htons(ip_is_v4(to) ? ETH_P_IP : ETH_P_IPV6),
        .sll_ifindex = interface <= LOOPBACK_INDEX || ip_is_loopback(to)
                           ? LOOPBACK_INDEX
                           : FAR_END_INDEX_BASE | (int)interface,
        .sll_halen = ETH_ALEN,
        .sll_addr = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff },
    };
    struct iovec parts[] = { { headers->data, headers->len }, { (void *)data, len } };
    const struct msghdr message = { &way, sizeof way, parts, ARRAY_LEN(parts) };

    return sendmsg(wire->fd, &message, MSG_DONTWAIT) >= 0;
}

bool wire_write(const struct wire *wire, const struct frame *frame, unsigned interface)
{
    uint8_t headers[FRAME_HEADERS_MAX];
    struct writer w = writer_of(headers, sizeof headers);

    frame_write_headers(&w, frame, !ip_is_v4(&frame->to.ip));
    return write_packet(wire, &frame->to.ip,
                        ip_is_loopback(&frame->from.ip) ? LOOPBACK_INDEX : interface, &w,
                        frame->data, frame->len);
}

bool wire_write_error(const struct wire *wire, const struct frame *frame, const struct ip *sender,
                      uint8_t type, uint8_t code)
{
    uint8_t packet[FRAME_ERROR_MAX];
    struct writer w = writer_of(packet, sizeof packet);

    frame_write_error(&w, frame, sender, type, code);
    return write_packet(wire, &frame->from.ip, LOOPBACK_INDEX, &w, NULL, 0);
}
