#include "io/frame.h"

#include <net/ethernet.h>
#include <string.h>

enum {
    IPV4_HEADER_BYTES = 20,
    UDP_HEADER_BYTES = 8,
    ICMP_HEADER_BYTES = 8,
    ETHERTYPE_QINQ = 0x88a8,
    ETHERTYPE_PPPOE = 0x8864,
    ETHERTYPE_MIN = 0x0600, /* A lower number is a length. */
    PPPOE_HEADER_BYTES = 6,
    PPP_IPV4 = 0x21,
    PPP_IPV6 = 0x57,
    LINK_TYPE_PKTAP = 258,
    LINK_TYPE_APPLE_PKTAP = 149, /* As macOS's own tcpdump numbers it. */
    PKTAP_HOLDS_PACKET = 1,
    FRAGMENT_OFFSET_V4 = 0x1fff,
    FRAGMENT_OFFSET_V6 = 0xfff8,
    HOP_LIMIT = 64,
    NO_ETHERTYPE = -1,
};

static const struct link_layer {
    uint32_t type;
    size_t header_bytes;
    int ethertype_at;
} link_layers[] = {
    { 0, 4, NO_ETHERTYPE },                /* BSD and Windows loopback */
    { 1, 14, 12 },                         /* Ethernet */
    { 12, 0, NO_ETHERTYPE },               /* Raw IP, as old files number it */
    { LINK_TYPE_RAW_IP, 0, NO_ETHERTYPE }, /* Tunnels */
    { 108, 4, NO_ETHERTYPE },              /* OpenBSD loopback */
    { 113, 16, 14 },                       /* tcpdump -i any, before 4.99 */
    { 228, 0, NO_ETHERTYPE },              /* IPv4 */
    { 229, 0, NO_ETHERTYPE },              /* IPv6 */
    { 276, 20, 0 },                        /* tcpdump -i any */
};

static const struct link_layer *link_layer_of(uint32_t type)
{
    for (size_t i = 0; i < ARRAY_LEN(link_layers); i++)
        if (link_layers[i].type == type)
            return &link_layers[i];
    return NULL;
}

static bool is_pktap(uint32_t link_type)
{
    return link_type == LINK_TYPE_PKTAP || link_type == LINK_TYPE_APPLE_PKTAP;
}

bool frame_link_type_is_known(uint32_t link_type)
{
    return is_pktap(link_type) || link_layer_of(link_type) != NULL;
}

static bool pass_over(struct skip *why, enum skip_kind kind, uint32_t number)
{
    *why = (struct skip){ kind, number };
    return false;
}

/* macOS puts this before a frame of any other link type. It is little-endian in any file. */
static bool read_pktap(struct reader *r, uint32_t *link_type, struct skip *why)
{
    struct reader header = *r;
    uint32_t header_bytes;
    uint32_t record_type;

    if (!reader_le32(&header, &header_bytes) || !reader_le32(&header, &record_type) ||
        !reader_le32(&header, link_type) || header_bytes < 3 * sizeof(uint32_t) ||
        !reader_skip(r, header_bytes))
        return false;
    return record_type == PKTAP_HOLDS_PACKET || pass_over(why, SKIP_NOT_IP, 0);
}

static bool skip_pppoe_header(struct reader *r, struct skip *why)
{
    uint8_t high = 0;
    uint8_t low;

    if (!reader_skip(r, PPPOE_HEADER_BYTES) || !reader_u8(r, &low))
        return false;
    /* A protocol's number ends with its one odd byte, so a leading zero may be left out. */
    if (low % 2 == 0) {
        high = low;
        if (!reader_u8(r, &low))
            return false;
    }
    return (high == 0 && (low == PPP_IPV4 || low == PPP_IPV6)) ||
           pass_over(why, SKIP_PPP_PROTOCOL, (uint32_t)high << 8 | low);
}

static bool skip_link_header(uint32_t link_type, struct reader *r, struct skip *why)
{
    const struct link_layer *layer;
    struct reader header;
    uint16_t ethertype;

    if (is_pktap(link_type) && !read_pktap(r, &link_type, why))
        return false;
    layer = link_layer_of(link_type);
    if (!layer)
        return pass_over(why, SKIP_LINK_TYPE, link_type);
    if (!reader_part(r, layer->header_bytes, &header))
        return false;
    if (layer->ethertype_at == NO_ETHERTYPE)
        return true;
    reader_skip(&header, (size_t)layer->ethertype_at);
    reader_be16(&header, &ethertype);
    while (ethertype == ETHERTYPE_VLAN || ethertype == ETHERTYPE_QINQ)
        if (!reader_skip(r, 2) || !reader_be16(r, &ethertype))
            return false;
    if (ethertype == ETHERTYPE_PPPOE)
        return skip_pppoe_header(r, why);
    if (ethertype < ETHERTYPE_MIN)
        return pass_over(why, SKIP_NOT_IP, 0);
    return ethertype == ETHERTYPE_IP || ethertype == ETHERTYPE_IPV6 ||
           pass_over(why, SKIP_ETHERTYPE, ethertype);
}

static bool read_ipv4(struct reader *r, size_t header_bytes, struct frame *out, struct skip *why)
{
    struct reader header;
    uint16_t fragment;
    uint8_t protocol;
    uint32_t from;
    uint32_t to;

    if (!reader_part(r, header_bytes, &header) || !reader_skip(&header, 1) ||
        !reader_u8(&header, &out->tos) || !reader_skip(&header, 4) ||
        !reader_be16(&header, &fragment) || !reader_u8(&header, &out->ttl) ||
        !reader_u8(&header, &protocol) || !reader_skip(&header, 2) ||
        !reader_be32(&header, &from) || !reader_be32(&header, &to))
        return false;
    out->from.ip = ip_from_v4(from);
    out->to.ip = ip_from_v4(to);
    if (protocol != IPPROTO_UDP)
        return pass_over(why, SKIP_IP_PROTOCOL, protocol);
    return (fragment & FRAGMENT_OFFSET_V4) == 0 || pass_over(why, SKIP_FRAGMENT, 0);
}

static bool read_ipv6(struct reader *r, struct frame *out, struct skip *why)
{
    const uint8_t *from;
    const uint8_t *to;
    uint16_t first;
    uint8_t next;

    if (!reader_be16(r, &first) || !reader_skip(r, 4) || !reader_u8(r, &next) ||
        !reader_u8(r, &out->ttl) || !reader_take(r, sizeof(struct ip), &from) ||
        !reader_take(r, sizeof(struct ip), &to))
        return false;
    out->tos = (uint8_t)(first >> 4);
    memcpy(out->from.ip.bytes, from, sizeof(struct ip));
    memcpy(out->to.ip.bytes, to, sizeof(struct ip));
    while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS ||
           next == IPPROTO_FRAGMENT) {
        bool is_fragment = next == IPPROTO_FRAGMENT;
        uint16_t offset;
        uint8_t extra;

        if (!reader_u8(r, &next) || !reader_u8(r, &extra) || !reader_be16(r, &offset) ||
            !reader_skip(r, 4 + (is_fragment ? 0 : 8u * extra)))
            return false;
        if (is_fragment && (offset & FRAGMENT_OFFSET_V6))
            return pass_over(why, SKIP_FRAGMENT, 0);
    }
    return next == IPPROTO_UDP || pass_over(why, SKIP_IP_PROTOCOL, next);
}

bool frame_read(uint32_t link_type, struct reader r, struct frame *out, struct skip *why)
{
    uint16_t udp_bytes;
    uint8_t first;
    bool is_udp;

    *out = (struct frame){ 0 };
    /* Unless something below knows better. */
    *why = (struct skip){ SKIP_BROKEN };
    if (!skip_link_header(link_type, &r, why) || !reader_peek(&r, &first))
        return false;
    if (first >> 4 != 4 && first >> 4 != 6)
        return pass_over(why, SKIP_NOT_IP, 0);
    is_udp = first >> 4 == 4 ? read_ipv4(&r, (size_t)(first & 0x0f) * 4, out, why)
                             : read_ipv6(&r, out, why);
    if (!is_udp || !reader_be16(&r, &out->from.port) || !reader_be16(&r, &out->to.port) ||
        !reader_be16(&r, &udp_bytes) || !reader_skip(&r, 2) || udp_bytes < UDP_HEADER_BYTES)
        return false;
    out->is_raw_ip = link_type == LINK_TYPE_RAW_IP;
    out->size = udp_bytes - (size_t)UDP_HEADER_BYTES;
    /* Short Ethernet frames are padded. */
    out->len = MIN(out->size, reader_left(&r));
    return reader_take(&r, out->len, &out->data);
}

static uint64_t sum_words(const uint8_t *bytes, size_t len)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < len; i++)
        sum += (uint64_t)bytes[i] << (i % 2 ? 0 : 8);
    return sum;
}

static uint16_t checksum_of(uint64_t sum)
{
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    /* In UDP, 0 would mean that there is none. */
    return sum == 0xffff ? 0xffff : (uint16_t)~sum;
}

static bool is_ipv4(const struct frame *frame)
{
    return ip_is_v4(&frame->from.ip) && ip_is_v4(&frame->to.ip);
}

size_t frame_size(const struct frame *frame)
{
    return frame->len + (is_ipv4(frame) ? IPV4_HEADER_BYTES + UDP_HEADER_BYTES : FRAME_HEADERS_MAX);
}

/* Returns the sum of what the checksum of the next header covers of this one. */
static uint64_t write_ip(struct writer *w, const struct frame *frame, uint8_t protocol, size_t len)
{
    bool v4 = is_ipv4(frame);
    size_t ip_bytes = v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    const uint8_t *from = frame->from.ip.bytes + sizeof(struct ip) - ip_bytes;
    const uint8_t *to = frame->to.ip.bytes + sizeof(struct ip) - ip_bytes;
    uint64_t addresses = sum_words(from, ip_bytes) + sum_words(to, ip_bytes);
    unsigned ttl = frame->ttl ? frame->ttl : HOP_LIMIT;

    if (v4) {
        uint16_t words[] = { (uint16_t)(0x4500 | frame->tos), (uint16_t)(IPV4_HEADER_BYTES + len),
                             0, 0, (uint16_t)(ttl << 8 | protocol) };
        uint64_t sum = addresses;

        for (size_t i = 0; i < ARRAY_LEN(words); i++) {
            writer_be16(w, words[i]);
            sum += words[i];
        }
        writer_be16(w, checksum_of(sum));
    } else {
        writer_be32(w, UINT32_C(6) << 28 | (uint32_t)frame->tos << 20);
        writer_be16(w, (uint16_t)len);
        writer_be16(w, (uint16_t)((unsigned)protocol << 8 | ttl));
    }
    writer_bytes(w, from, ip_bytes);
    writer_bytes(w, to, ip_bytes);
    return addresses + protocol + len;
}

void frame_write_headers(struct writer *w, const struct frame *frame, bool udp_checksum)
{
    uint16_t udp_bytes = (uint16_t)(UDP_HEADER_BYTES + frame->len);
    uint64_t sum = write_ip(w, frame, IPPROTO_UDP, udp_bytes);

    writer_be16(w, frame->from.port);
    writer_be16(w, frame->to.port);
    writer_be16(w, udp_bytes);
    sum += (uint64_t)udp_bytes + frame->from.port + frame->to.port;
    writer_be16(w, udp_checksum ? checksum_of(sum + sum_words(frame->data, frame->len)) : 0);
}

void frame_write(struct writer *w, const struct frame *frame)
{
    frame_write_headers(w, frame, true);
    writer_bytes(w, frame->data, frame->len);
}

void frame_write_error(struct writer *w, const struct frame *frame, const struct ip *sender,
                       uint8_t type, uint8_t code)
{
    const struct frame back = { .from.ip = *sender, .to = frame->from };
    uint8_t bytes[FRAME_ERROR_MAX - FRAME_HEADERS_MAX];
    struct writer quote = writer_of(bytes, sizeof bytes);
    bool v4 = is_ipv4(frame);
    uint64_t sum;

    frame_write_headers(&quote, frame, false);
    writer_bytes(&quote, frame->data, MIN(frame->len, writer_left(&quote)));
    sum = write_ip(w, &back, v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, ICMP_HEADER_BYTES + quote.len);
    writer_u8(w, type);
    writer_u8(w, code);
    writer_be16(w, checksum_of((v4 ? 0 : sum) + ((unsigned)type << 8 | code) +
                               sum_words(bytes, quote.len)));
    writer_be32(w, 0);
    writer_bytes(w, bytes, quote.len);
}
