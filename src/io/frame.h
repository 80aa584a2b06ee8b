/* UDP datagrams inside frames, as captures and packet sockets hold them. */
#pragma once

#include "base/addr.h"
#include "base/reader.h"
#include "base/writer.h"

enum skip_kind {
    /* With a number. */
    SKIP_BLOCK,
    SKIP_LINK_TYPE,
    SKIP_ETHERTYPE,
    SKIP_PPP_PROTOCOL,
    SKIP_IP_PROTOCOL,
    /* Without. */
    SKIP_NOT_IP,
    SKIP_FRAGMENT,
    SKIP_BROKEN,
};

struct skip {
    enum skip_kind kind;
    uint32_t number;
};

enum {
    LINK_TYPE_RAW_IP = 101,
    FRAME_HEADERS_MAX = 48,
    FRAME_ERROR_MAX = 2 * FRAME_HEADERS_MAX + 512
};

struct frame {
    struct addr from;
    struct addr to;
    const uint8_t *data;
    size_t len;
    size_t size;    /* More than len, if the capture was cut short or this is a first fragment. */
    bool is_raw_ip; /* Read from LINK_TYPE_RAW_IP, as midlane's own recordings are. */
    uint8_t ttl;    /* 0 is written as the usual 64. */
    uint8_t tos;
};

bool frame_link_type_is_known(uint32_t link_type);
/* False, with `why`, if it holds no start of a UDP datagram. `out` points into the reader's bytes.
 */
bool frame_read(uint32_t link_type, struct reader r, struct frame *out, struct skip *why);
/* As LINK_TYPE_RAW_IP. The two addresses are of one family, or the frame is IPv6. */
void frame_write(struct writer *w, const struct frame *frame);
/* How many bytes that writes. */
size_t frame_size(const struct frame *frame);
/* Only what goes before the data. IPv4 may do without the UDP checksum, which alone reads it. */
void frame_write_headers(struct writer *w, const struct frame *frame, bool udp_checksum);
/* The ICMP error that `sender` answers the datagram with, in at most FRAME_ERROR_MAX bytes. */
void frame_write_error(struct writer *w, const struct frame *frame, const struct ip *sender,
                       uint8_t type, uint8_t code);
