#include "games/ddnet/wire/packet.h"

#include "games/ddnet/wire/huffman.h"

#include <string.h>

enum {
    FLAG_COMPRESSED = 0x80,
    FLAG_RESEND = 0x40,
    FLAG_CONNLESS = 0x20,
    FLAG_CONTROL = 0x10,
    FLAG_TEEWORLDS_TOKEN = 0x08,
    FLAG_SIXUP_CONTROL = 0x04,
    ACK_HIGH_BITS = 0x03,

    CHUNK_RESENT = 0x80,
    CHUNK_VITAL = 0x40,
    CHUNK_HEADER_MAX = 3,

    CONNLESS_HEADER_BYTES = 6,
    CONNLESS_TAG_BYTES = 4,
    SIXUP_HEADER_BYTES = 7,
    SIXUP_TOKEN_MESSAGE = 5,
    /* 0.7 pads its requests, so that no answer is the larger. */
    SIXUP_REQUEST_MIN = 512,
};

static const uint8_t all_ones[] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const uint8_t sixup_control_header[] = { FLAG_SIXUP_CONTROL, 0, 0 };

static enum ddnet_shape connless_shape(struct reader r)
{
    bool has_header = reader_match(&r, all_ones, CONNLESS_HEADER_BYTES) ||
                      (reader_match(&r, "xe", 2) && reader_skip(&r, CONNLESS_HEADER_BYTES - 2));

    return has_header && reader_match(&r, all_ones, 4) && reader_skip(&r, CONNLESS_TAG_BYTES)
               ? DDNET_SHAPE_CONNLESS
               : DDNET_SHAPE_OTHER;
}

static enum ddnet_shape sixup_shape(struct reader r)
{
    uint8_t type;

    if (!reader_match(&r, sixup_control_header, sizeof sixup_control_header) ||
        !reader_skip(&r, DDNET_TOKEN_BYTES) || !reader_u8(&r, &type))
        return DDNET_SHAPE_OTHER;
    if (r.len >= SIXUP_REQUEST_MIN && (type == SIXUP_TOKEN_MESSAGE || type == DDNET_CONNECT))
        return DDNET_SHAPE_SIXUP_REQUEST;
    if (reader_left(&r) <= DDNET_TOKEN_BYTES &&
        (type == SIXUP_TOKEN_MESSAGE || type == DDNET_CONNECTACCEPT))
        return DDNET_SHAPE_SIXUP_ANSWER;
    return DDNET_SHAPE_OTHER;
}

static enum ddnet_shape handshake_shape(struct reader r)
{
    uint16_t flags_and_ack;
    uint8_t chunk_count;
    uint8_t type;

    if (!reader_be16(&r, &flags_and_ack) || !reader_u8(&r, &chunk_count) || chunk_count != 0 ||
        !reader_u8(&r, &type) || (type != DDNET_CONNECT && type != DDNET_CONNECTACCEPT))
        return DDNET_SHAPE_OTHER;
    if (reader_match(&r, "TKEN", 4) && reader_skip(&r, DDNET_TOKEN_BYTES))
        return type == DDNET_CONNECT ? DDNET_SHAPE_CONNECT : DDNET_SHAPE_CONNECTACCEPT;
    if (flags_and_ack % DDNET_SEQUENCES != 0)
        return DDNET_SHAPE_OTHER;
    return type == DDNET_CONNECT ? DDNET_SHAPE_TOKENLESS_CONNECT
                                 : DDNET_SHAPE_TOKENLESS_CONNECTACCEPT;
}

enum ddnet_shape ddnet_shape_of(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    uint8_t flags;

    if (len > DDNET_DATAGRAM_MAX || !reader_peek(&r, &flags))
        return DDNET_SHAPE_OTHER;
    if (flags & FLAG_CONNLESS)
        return connless_shape(r);
    if (flags == FLAG_SIXUP_CONTROL)
        return sixup_shape(r);
    if ((flags & ~ACK_HIGH_BITS) == FLAG_CONTROL)
        return handshake_shape(r);
    return DDNET_SHAPE_OTHER;
}

bool ddnet_could_accept(const uint8_t *data, size_t len, uint32_t token)
{
    struct reader r = reader_of(data, len);
    uint8_t flags;
    uint8_t type;
    uint32_t echoed;

    return reader_u8(&r, &flags) && (flags & (FLAG_CONTROL | FLAG_CONNLESS)) == FLAG_CONTROL &&
           reader_skip(&r, DDNET_HEADER_BYTES - 1) && reader_u8(&r, &type) &&
           type == DDNET_ACCEPT && reader_be32(&r, &echoed) && echoed == token;
}

bool ddnet_sixup_token_read(const uint8_t *data, size_t len, uint32_t *token)
{
    struct reader r = reader_of(data, len);

    return reader_skip(&r, DDNET_HEADER_BYTES) && reader_be32(&r, token);
}

bool ddnet_sixup_is_traffic(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    uint8_t flags;
    uint8_t chunk_count;
    uint8_t type;

    if (!reader_u8(&r, &flags) || (flags & FLAG_CONNLESS) || !reader_skip(&r, 1) ||
        !reader_u8(&r, &chunk_count) || !reader_skip(&r, DDNET_TOKEN_BYTES) ||
        !reader_u8(&r, &type))
        return false;
    return flags & FLAG_SIXUP_CONTROL ? type == DDNET_KEEPALIVE : chunk_count > 0;
}

bool ddnet_header_read(struct ddnet_header *header, const uint8_t *data, size_t len)
{
    if (len < DDNET_HEADER_BYTES || len > DDNET_DATAGRAM_MAX ||
        (data[0] & (FLAG_CONNLESS | FLAG_TEEWORLDS_TOKEN | FLAG_SIXUP_CONTROL)))
        return false;
    *header = (struct ddnet_header){
        .compressed = data[0] & FLAG_COMPRESSED,
        .resend = data[0] & FLAG_RESEND,
        .control = data[0] & FLAG_CONTROL,
        .ack = (uint16_t)((data[0] & ACK_HIGH_BITS) << 8 | data[1]),
        .chunk_count = data[2],
    };
    /* Old servers would read chunks out of a control packet that claims to have some. */
    return !header->control || (!header->compressed && header->chunk_count == 0);
}

void ddnet_header_write(const struct ddnet_header *header, uint8_t out[DDNET_HEADER_BYTES])
{
    out[0] =
        (uint8_t)((header->compressed ? FLAG_COMPRESSED : 0) | (header->resend ? FLAG_RESEND : 0) |
                  (header->control ? FLAG_CONTROL : 0) | (header->ack >> 8 & ACK_HIGH_BITS));
    out[1] = (uint8_t)header->ack;
    out[2] = header->chunk_count;
}

static bool read_chunk_header(struct reader *r, struct ddnet_chunk *chunk)
{
    uint8_t first;
    uint8_t second;
    uint8_t third = 0;

    if (!reader_u8(r, &first) || !reader_u8(r, &second) ||
        ((first & CHUNK_VITAL) && !reader_u8(r, &third)))
        return false;
    *chunk = (struct ddnet_chunk){
        .len = (uint16_t)((first & 0x3f) << 4 | (second & 0x0f)),
        .sequence = (uint16_t)(first & CHUNK_VITAL ? (second & 0xf0) << 2 | third : 0),
        .vital = first & CHUNK_VITAL,
        .resent = first & CHUNK_RESENT,
    };
    return true;
}

static struct reader payload_of(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    struct reader payload;

    reader_skip(&r, DDNET_HEADER_BYTES);
    reader_part(&r, reader_left(&r), &payload);
    return payload;
}

enum ddnet_reading ddnet_packet_read(struct ddnet_packet *packet, const uint8_t *data, size_t len)
{
    struct reader payload = payload_of(data, len);
    struct reader token;
    const uint8_t *token_bytes;

    packet->chunk_count = 0;
    if (!ddnet_header_read(&packet->header, data, len))
        return DDNET_UNREADABLE;
    if (packet->header.compressed) {
        struct ddnet_huffman decoder = ddnet_huffman_of(
            payload.data, payload.len, packet->decompressed, sizeof packet->decompressed);

        if (ddnet_huffman_decode(&decoder, SIZE_MAX) != DDNET_HUFFMAN_END)
            return DDNET_UNREADABLE;
        payload = reader_of(decoder.out, decoder.len);
    }
    if (!reader_take_last(&payload, DDNET_TOKEN_BYTES, &token_bytes))
        return DDNET_UNREADABLE;
    token = reader_of(token_bytes, DDNET_TOKEN_BYTES);
    reader_be32(&token, &packet->token);

    if (packet->header.control) {
        if (!reader_u8(&payload, &packet->control))
            return DDNET_UNREADABLE;
        reader_part(&payload, reader_left(&payload), &packet->control_data);
        return packet->control <= DDNET_CLOSE ? DDNET_READ : DDNET_PARTLY_READ;
    }
    for (; packet->chunk_count < packet->header.chunk_count; packet->chunk_count++) {
        struct ddnet_chunk *chunk = &packet->chunks[packet->chunk_count];

        if (!read_chunk_header(&payload, chunk) || !reader_take(&payload, chunk->len, &chunk->body))
            return DDNET_PARTLY_READ;
    }
    return reader_left(&payload) == 0 ? DDNET_READ : DDNET_PARTLY_READ;
}

/* Decodes on, if need be, so that the reader has n more bytes or all that there are. */
static void decode_ahead(struct ddnet_huffman *decoder, struct reader *r, size_t n)
{
    if (decoder && reader_left(r) < n) {
        ddnet_huffman_decode(decoder, r->pos + n);
        r->len = decoder->len;
    }
}

static bool skim_chunks(struct ddnet_huffman *decoder, struct reader r, size_t count,
                        const bool wanted[DDNET_KINDS_MAX])
{
    while (count-- > 0) {
        struct ddnet_chunk chunk;
        size_t needed;
        uint8_t id;

        decode_ahead(decoder, &r, CHUNK_HEADER_MAX);
        if (!read_chunk_header(&r, &chunk) || chunk.vital || !reader_peek(&r, &id))
            return false;
        needed = chunk.len;
        /* Of the last chunk only the id: one byte, unless it is extended or long. */
        if (count == 0)
            needed = MIN(needed, (size_t)(id > 1 && id < 0x80 ? 1 : DDNET_MESSAGE_ID_MAX));
        decode_ahead(decoder, &r, needed);
        if (!reader_take(&r, needed, &chunk.body) ||
            wanted[ddnet_message_of(chunk.body, needed).kind])
            return false;
        if (count == 0 && !decoder)
            return reader_left(&r) == chunk.len - needed + DDNET_TOKEN_BYTES;
    }
    return true;
}

bool ddnet_packet_skim(const uint8_t *data, size_t len, const bool wanted[DDNET_KINDS_MAX])
{
    uint8_t decompressed[DDNET_PAYLOAD_READ_MAX];
    struct reader payload = payload_of(data, len);
    struct ddnet_huffman decoder;
    struct ddnet_header header;

    if (!ddnet_header_read(&header, data, len) || header.chunk_count == 0)
        return false;
    if (!header.compressed)
        return skim_chunks(NULL, payload, header.chunk_count, wanted);
    decoder = ddnet_huffman_of(payload.data, payload.len, decompressed, sizeof decompressed);
    return skim_chunks(&decoder, reader_of(decompressed, 0), header.chunk_count, wanted);
}

size_t ddnet_chunk_size(const struct ddnet_chunk *chunk)
{
    return (chunk->vital ? 3u : 2u) + chunk->len;
}

void ddnet_chunk_write(struct writer *w, const struct ddnet_chunk *chunk)
{
    unsigned flags = (chunk->resent ? CHUNK_RESENT : 0u) | (chunk->vital ? CHUNK_VITAL : 0u);
    unsigned sequence_high = chunk->vital ? chunk->sequence >> 2 & 0xf0 : 0;

    writer_u8(w, (uint8_t)(flags | chunk->len >> 4));
    writer_u8(w, (uint8_t)(sequence_high | (chunk->len & 0x0f)));
    if (chunk->vital)
        writer_u8(w, (uint8_t)chunk->sequence);
    writer_bytes(w, chunk->body, chunk->len);
}

static void write_control_header(struct writer *w, uint16_t ack)
{
    uint8_t bytes[DDNET_HEADER_BYTES];

    ddnet_header_write(&(struct ddnet_header){ .control = true, .ack = ack }, bytes);
    writer_bytes(w, bytes, sizeof bytes);
}

void ddnet_control_write(struct writer *w, enum ddnet_control control, uint16_t ack,
                         const char *reason, uint32_t token)
{
    write_control_header(w, ack);
    writer_u8(w, (uint8_t)control);
    if (reason)
        ddnet_write_string(w, reason, DDNET_REASON_MAX);
    writer_be32(w, token);
}

void ddnet_refusal_write(struct writer *w, const uint8_t *request, size_t len, const char *reason)
{
    struct reader r = reader_of(request, len);
    uint32_t client_token;

    if (ddnet_shape_of(request, len) == DDNET_SHAPE_SIXUP_REQUEST) {
        reader_skip(&r, SIXUP_HEADER_BYTES + 1);
        reader_be32(&r, &client_token);
        writer_bytes(w, sixup_control_header, sizeof sixup_control_header);
        writer_be32(w, client_token);
    } else {
        write_control_header(w, 0);
    }
    writer_u8(w, DDNET_CLOSE);
    ddnet_write_string(w, reason, DDNET_REASON_MAX);
}
