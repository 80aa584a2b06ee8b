#include "inspect/pcap.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    RECORD_MAX_BYTES = 16 << 20,
    INTERFACES_MAX = 1024,
    SNAPSHOT_BYTES = 262144,
    BLOCK_SECTION = 0x0a0d0d0a,
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_NAMES = 4,
    BLOCK_STATISTICS = 5,
    BLOCK_PACKET = 6,
    BLOCK_SECRETS = 10,
    BLOCK_FRAME_BYTES = 12,
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,
    OPTION_RESOLUTION = 9,
    OPTION_TIME_OFFSET = 14,
    GZIP_MAGIC = 0x8b1f,
};
#define BLOCK_APPLE_PROCESS UINT32_C(0x80000001)
#define MAGIC_MICROSECONDS UINT32_C(0xa1b2c3d4)
#define MAGIC_NANOSECONDS UINT32_C(0xa1b23c4d)

struct interface {
    uint32_t link_type;
    uint64_t ticks_per_s;
    uint64_t offset_s; /* Signed in the file; adding wraps round to the same. */
};

struct capture {
    FILE *file;
    pcap_visit *visit;
    void *arg;
    struct skips *skips;
    struct error *err;
    bool big_endian;
    uint64_t offset;
    uint64_t packets;
    bool any_link_known;
    size_t interface_count;
    struct interface interfaces[INTERFACES_MAX];
    uint8_t *buffer;
    size_t buffer_size;
};

/* A missing number reads as 0; the lengths around it were checked. */
static uint32_t take_u32(const struct capture *capture, struct reader *r)
{
    uint32_t value;

    (capture->big_endian ? reader_be32 : reader_le32)(r, &value);
    return value;
}

static uint16_t take_u16(const struct capture *capture, struct reader *r)
{
    uint16_t value;

    (capture->big_endian ? reader_be16 : reader_le16)(r, &value);
    return value;
}

static uint64_t take_u64(const struct capture *capture, struct reader *r)
{
    uint64_t first = take_u32(capture, r);
    uint64_t second = take_u32(capture, r);

    return capture->big_endian ? first << 32 | second : second << 32 | first;
}

static bool damaged(const struct capture *capture, const char *what)
{
    return error_set(capture->err,
                     "the file is damaged after %" PRIu64 " packets, near byte %" PRIu64 ": %s",
                     capture->packets, capture->offset, what);
}

/* The reader is valid until the next call. */
static bool fetch(struct capture *capture, size_t len, struct reader *out)
{
    size_t got;

    *out = reader_of(NULL, 0);
    if (len > RECORD_MAX_BYTES)
        return damaged(capture, "a record is longer than the limit of 16 MiB");
    if (len > capture->buffer_size) {
        free(capture->buffer);
        capture->buffer = malloc(len);
        if (!capture->buffer)
            return error_no_memory(capture->err);
        capture->buffer_size = len;
    }
    got = fread(capture->buffer, 1, len, capture->file);
    *out = reader_of(capture->buffer, got);
    capture->offset += got;
    if (got == len)
        return true;
    if (ferror(capture->file))
        return error_errno(capture->err, "cannot read it");
    return error_set(capture->err,
                     "the file is cut off at byte %" PRIu64 ", after %" PRIu64 " whole packets",
                     capture->offset, capture->packets);
}

static bool at_end(const struct capture *capture)
{
    int next = getc(capture->file);

    return ungetc(next, capture->file) == EOF && !ferror(capture->file);
}

static void hand_over(struct capture *capture, const struct interface *interface, uint64_t ticks,
                      struct reader bytes)
{
    uint64_t fraction = ticks % interface->ticks_per_s;
    uint64_t unix_ns = (ticks / interface->ticks_per_s + interface->offset_s) * NS_PER_S +
                       (uint64_t)((double)fraction * (1e9 / (double)interface->ticks_per_s));
    struct frame frame;
    struct skip why;

    capture->packets++;
    if (frame_read(interface->link_type, bytes, &frame, &why))
        capture->visit(capture->arg, unix_ns, &frame);
    else
        skips_add(capture->skips, why);
}

static bool refuse_link_type(const struct capture *capture, uint32_t link_type)
{
    return error_set(
        capture->err,
        "its link type, %" PRIu32 ", is not known (capture Ethernet, raw IP or -i any)", link_type);
}

static bool read_classic(struct capture *capture, uint32_t magic)
{
    struct interface interface = { .ticks_per_s = magic == MAGIC_NANOSECONDS ? NS_PER_S : 1000000 };
    struct reader r;

    if (!fetch(capture, PCAP_HEADER_BYTES - sizeof magic, &r))
        return false;
    reader_skip(&r, 16);
    /* The upper half tells of frame check sequences. */
    interface.link_type = take_u32(capture, &r) & UINT16_MAX;
    if (!frame_link_type_is_known(interface.link_type))
        return refuse_link_type(capture, interface.link_type);
    while (!at_end(capture)) {
        uint64_t ticks;

        if (!fetch(capture, 16, &r))
            return false;
        ticks = take_u32(capture, &r) * interface.ticks_per_s;
        ticks += take_u32(capture, &r);
        if (!fetch(capture, take_u32(capture, &r), &r))
            return false;
        hand_over(capture, &interface, ticks, r);
    }
    return true;
}

static uint64_t ticks_per_s(uint8_t resolution)
{
    uint64_t base = resolution & 0x80 ? 2 : 10;
    uint64_t ticks = 1;

    for (unsigned i = 0; i < (resolution & 0x7fu) && ticks <= UINT64_MAX / base; i++)
        ticks *= base;
    return ticks;
}

static bool read_interface(struct capture *capture, struct reader r)
{
    struct interface interface = { take_u16(capture, &r), 1000000 };

    if (capture->interface_count == INTERFACES_MAX)
        return damaged(capture, "it has more than the limit of 1024 interfaces");
    for (reader_skip(&r, 6); reader_left(&r) >= 4;) {
        uint16_t option = take_u16(capture, &r);
        size_t len = take_u16(capture, &r);
        struct reader value;
        uint8_t resolution;

        if (!reader_part(&r, (len + 3) / 4 * 4, &value))
            break;
        if (option == OPTION_RESOLUTION && reader_u8(&value, &resolution))
            interface.ticks_per_s = ticks_per_s(resolution);
        if (option == OPTION_TIME_OFFSET && len == sizeof(uint64_t))
            interface.offset_s = take_u64(capture, &value);
    }
    capture->any_link_known |= frame_link_type_is_known(interface.link_type);
    capture->interfaces[capture->interface_count++] = interface;
    return true;
}

static uint32_t take_interface(const struct capture *capture, struct reader *r, uint32_t type)
{
    uint16_t interface;

    if (type != BLOCK_OLD_PACKET)
        return type == BLOCK_PACKET ? take_u32(capture, r) : 0;
    interface = take_u16(capture, r);
    reader_skip(r, 2); /* A count of drops. */
    return interface;
}

static bool read_packet(struct capture *capture, struct reader r, uint32_t type)
{
    bool simple = type == BLOCK_SIMPLE_PACKET;
    uint32_t interface = take_interface(capture, &r, type);
    uint64_t ticks = simple ? 0 : (uint64_t)take_u32(capture, &r) << 32;
    size_t len;
    struct reader bytes;

    ticks |= simple ? 0 : take_u32(capture, &r);
    len = take_u32(capture, &r);
    if (simple)
        len = MIN(len, reader_left(&r));
    if (interface >= capture->interface_count)
        return damaged(capture, "a packet names an interface that is not there");
    if (!reader_skip(&r, simple ? 0 : 4) || !reader_part(&r, len, &bytes))
        return damaged(capture, "a packet is longer than its block");
    hand_over(capture, &capture->interfaces[interface], ticks, bytes);
    return true;
}

/* The block's type has been read. A section's length can be read only after its byte order. */
static bool read_block(struct capture *capture, uint32_t type)
{
    size_t known = type == BLOCK_SECTION ? 4 : 0;
    struct reader body;
    struct reader r;
    uint32_t len;

    if (!fetch(capture, 4 + known, &r))
        return false;
    if (type == BLOCK_SECTION) {
        struct reader order = r;

        reader_skip(&order, 4);
        capture->big_endian = reader_be32(&order, &len) && len == BYTE_ORDER_MAGIC;
        capture->interface_count = 0;
    }
    len = take_u32(capture, &r);
    if (len < BLOCK_FRAME_BYTES + known || len % 4)
        return damaged(capture, "a block has an impossible length");
    if (!fetch(capture, len - 8 - known, &r))
        return false;
    reader_part(&r, reader_left(&r) - 4, &body);
    if (take_u32(capture, &r) != len)
        return damaged(capture, "a block's two lengths differ");
    switch (type) {
    case BLOCK_INTERFACE:
        return read_interface(capture, body);
    case BLOCK_PACKET:
    case BLOCK_OLD_PACKET:
    case BLOCK_SIMPLE_PACKET:
        return read_packet(capture, body, type);
    /* These hold no traffic. */
    case BLOCK_SECTION:
    case BLOCK_NAMES:
    case BLOCK_STATISTICS:
    case BLOCK_SECRETS:
    case BLOCK_APPLE_PROCESS:
        return true;
    default:
        skips_add(capture->skips, (struct skip){ SKIP_BLOCK, type });
        return true;
    }
}

static bool read_blocks(struct capture *capture)
{
    struct reader r;

    if (!read_block(capture, BLOCK_SECTION))
        return false;
    while (!at_end(capture))
        if (!fetch(capture, 4, &r) || !read_block(capture, take_u32(capture, &r)))
            return false;
    return capture->any_link_known || capture->interface_count == 0 ||
           refuse_link_type(capture, capture->interfaces[0].link_type);
}

static bool read_any(struct capture *capture)
{
    struct reader r;
    uint32_t magic;

    if (at_end(capture))
        return error_set(capture->err, "the file is empty");
    if (!fetch(capture, sizeof magic, &r))
        return false;
    magic = take_u32(capture, &r);
    if (magic == BLOCK_SECTION)
        return read_blocks(capture);
    if ((magic & UINT16_MAX) == GZIP_MAGIC)
        return error_set(capture->err, "it is compressed (use: zcat FILE | midlane inspect -)");
    if (magic != MAGIC_MICROSECONDS && magic != MAGIC_NANOSECONDS) {
        magic = __builtin_bswap32(magic);
        capture->big_endian = true;
    }
    if (magic == MAGIC_MICROSECONDS || magic == MAGIC_NANOSECONDS)
        return read_classic(capture, magic);
    return error_set(capture->err, "it is not a capture (save one as pcap or pcapng)");
}

bool pcap_read(FILE *file, pcap_visit *visit, void *arg, struct skips *skips, struct error *err)
{
    struct capture capture = { file, visit, arg, skips, err };
    bool ok = read_any(&capture);

    free(capture.buffer);
    return ok;
}

void pcap_write_header(struct writer *w)
{
    writer_le32(w, MAGIC_MICROSECONDS);
    writer_le16(w, 2);
    writer_le16(w, 4);
    writer_le32(w, 0);
    writer_le32(w, 0);
    writer_le32(w, SNAPSHOT_BYTES);
    writer_le32(w, LINK_TYPE_RAW_IP);
}

void pcap_write_record(struct writer *w, uint64_t unix_ns, const struct frame *frame)
{
    uint32_t size = (uint32_t)frame_size(frame);

    writer_le32(w, (uint32_t)(unix_ns / NS_PER_S));
    writer_le32(w, (uint32_t)(unix_ns % NS_PER_S / NS_PER_US));
    writer_le32(w, size);
    writer_le32(w, size);
    frame_write(w, frame);
}
