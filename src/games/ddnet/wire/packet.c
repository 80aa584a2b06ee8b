#include "games/ddnet/wire/packet.h"

#include "games/ddnet/wire/huffman.h"

enum {
    FLAG_CONTROL = 0x10,
    FLAG_SIXUP_CONTROL = 0x04,
    ACK_HIGH_BITS = 0x03,

    CHUNK_RESENT = 0x80,
    CHUNK_VITAL = 0x40,
    CHUNK_HEADER_MAX = 3,

    CONNLESS_HEADER_BYTES = 6,
    SIXUP_HEADER_BYTES = 7,
    /* 0.7 pads its requests, so that no answer is the larger. */
    SIXUP_REQUEST_MIN = 512,
};

static const uint8_t all_ones[] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const uint8_t sixup_control_header[] = { FLAG_SIXUP_CONTROL, 0, 0 };

static enum ddnet_shape connless_shape(struct reader r)
{
    bool has_header = reader_match(&r, all_ones, CONNLESS_HEADER_BYTES) ||
                      (reader_match(&r, "xe", 2) && reader_skip(&r, CONNLESS_HEADER_BYTES - 2));

    return has_header && reader_match(&r, all_ones, 4) && reader_skip(&r, DDNET_CONNLESS_TAG_BYTES)
               ? DDNET_SHAPE_CONNLESS
               : DDNET_SHAPE_OTHER;
}

static enum ddnet_shape sixup_connless_shape(struct reader r)
{
    return reader_skip(&r, 1 + 2 * DDNET_TOKEN_BYTES) && reader_match(&r, all_ones, 4) &&
                   reader_skip(&r, DDNET_CONNLESS_TAG_BYTES)
               ? DDNET_SHAPE_SIXUP_CONNLESS
               : DDNET_SHAPE_OTHER;
}

static enum ddnet_shape sixup_shape(struct reader r)
{
    uint8_t type;

    if (!reader_match(&r, sixup_control_header, sizeof sixup_control_header) ||
        !reader_skip(&r, DDNET_TOKEN_BYTES) || !reader_u8(&r, &type))
        return DDNET_SHAPE_OTHER;
    if (r.len >= SIXUP_REQUEST_MIN && (type == DDNET_SIXUP_TOKEN || type == DDNET_CONNECT))
        return DDNET_SHAPE_SIXUP_REQUEST;
    if (reader_left(&r) <= DDNET_TOKEN_BYTES &&
        (type == DDNET_SIXUP_TOKEN || type == DDNET_CONNECTACCEPT))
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
    if (flags == DDNET_SIXUP_CONNLESS)
        return sixup_connless_shape(r);
    if (flags & DDNET_FLAG_CONNLESS)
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

    return reader_u8(&r, &flags) &&
           (flags & (FLAG_CONTROL | DDNET_FLAG_CONNLESS)) == FLAG_CONTROL &&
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

    if (!reader_u8(&r, &flags) || (flags & DDNET_FLAG_CONNLESS) || !reader_skip(&r, 1) ||
        !reader_u8(&r, &chunk_count) || !reader_skip(&r, DDNET_TOKEN_BYTES) ||
        !reader_u8(&r, &type))
        return false;
    return flags & FLAG_SIXUP_CONTROL ? type == DDNET_KEEPALIVE : chunk_count > 0;
}

bool ddnet_sixup_opening_read(const uint8_t *data, size_t len, enum direction direction,
                              uint32_t tokens[DIRECTIONS])
{
    struct reader r = reader_of(data, len);
    uint32_t token;
    uint8_t type;

    if (!reader_skip(&r, DDNET_HEADER_BYTES) || !reader_be32(&r, &token) || !reader_u8(&r, &type) ||
        type != (direction == UP ? DDNET_CONNECT : DDNET_CONNECTACCEPT))
        return false;
    tokens[direction] = token;
    /* What follows an ACCEPT is no guide: some servers leave it out, and some reverse its bytes. */
    if (direction == UP && reader_be32(&r, &token))
        tokens[DOWN] = token;
    return true;
}

bool ddnet_header_read(const struct ddnet_wire *wire, struct ddnet_header *header,
                       const uint8_t *data, size_t len)
{
    unsigned known = wire->flag_compressed | wire->flag_resend | wire->flag_control | ACK_HIGH_BITS;

    if (len < wire->header_bytes || len > DDNET_DATAGRAM_MAX || (data[0] & ~known))
        return false;
    *header = (struct ddnet_header){
        .compressed = data[0] & wire->flag_compressed,
        .resend = data[0] & wire->flag_resend,
        .control = data[0] & wire->flag_control,
        .ack = (uint16_t)((data[0] & ACK_HIGH_BITS) << 8 | data[1]),
        .chunk_count = data[2],
    };
    /* Old servers would read chunks out of a control packet that claims to have some. */
    return !header->control || (!header->compressed && header->chunk_count == 0);
}

bool ddnet_is_control(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                      enum ddnet_control control)
{
    struct ddnet_header header;

    return ddnet_header_read(wire, &header, data, len) && header.control &&
           len > wire->header_bytes && data[wire->header_bytes] == control;
}

void ddnet_header_write(const struct ddnet_wire *wire, const struct ddnet_header *header,
                        uint8_t out[DDNET_HEADER_BYTES])
{
    out[0] =
        (uint8_t)((header->compressed ? wire->flag_compressed : 0) |
                  (header->resend ? wire->flag_resend : 0) |
                  (header->control ? wire->flag_control : 0) | (header->ack >> 8 & ACK_HIGH_BITS));
    out[1] = (uint8_t)header->ack;
    out[2] = header->chunk_count;
}

static bool read_chunk_header(const struct ddnet_wire *wire, struct reader *r,
                              struct ddnet_chunk *chunk)
{
    unsigned size_mask = (1u << wire->chunk_size_bits) - 1;
    uint8_t first;
    uint8_t second;
    uint8_t third = 0;

    if (!reader_u8(r, &first) || !reader_u8(r, &second) ||
        ((first & CHUNK_VITAL) && !reader_u8(r, &third)))
        return false;
    *chunk = (struct ddnet_chunk){
        .len =
            (uint16_t)((first & 0x3fu) << wire->chunk_size_bits | ((unsigned)second & size_mask)),
        .sequence = (uint16_t)(first & CHUNK_VITAL ? (second & ~size_mask) << 2 | third : 0),
        .vital = first & CHUNK_VITAL,
        .resent = first & CHUNK_RESENT,
    };
    return true;
}

static struct reader payload_of(const struct ddnet_wire *wire, const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    struct reader payload;

    reader_skip(&r, wire->header_bytes);
    reader_part(&r, reader_left(&r), &payload);
    return payload;
}

enum ddnet_reading ddnet_packet_read(const struct ddnet_wire *wire, struct ddnet_packet *packet,
                                     const uint8_t *data, size_t len)
{
    struct reader payload = payload_of(wire, data, len);
    struct reader token;
    const uint8_t *token_bytes;

    packet->chunk_count = 0;
    if (!ddnet_header_read(wire, &packet->header, data, len))
        return DDNET_UNREADABLE;
    if (packet->header.compressed) {
        struct ddnet_huffman decoder =
            ddnet_huffman_of(payload.data, payload.len, packet->decompressed,
                             DDNET_DATAGRAM_MAX - wire->header_bytes);

        if (ddnet_huffman_decode(&decoder, SIZE_MAX) != DDNET_HUFFMAN_END)
            return DDNET_UNREADABLE;
        payload = reader_of(decoder.out, decoder.len);
    }
    token_bytes = data + DDNET_HEADER_BYTES;
    if (wire->trailer_bytes && !reader_take_last(&payload, DDNET_TOKEN_BYTES, &token_bytes))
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

        if (!read_chunk_header(wire, &payload, chunk) ||
            !reader_take(&payload, chunk->len, &chunk->body))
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

static bool skim_chunks(const struct ddnet_wire *wire, struct ddnet_huffman *decoder,
                        struct reader r, size_t count, const bool wanted[DDNET_KINDS_MAX])
{
    while (count-- > 0) {
        struct ddnet_chunk chunk;
        size_t needed;
        uint8_t id;

        decode_ahead(decoder, &r, CHUNK_HEADER_MAX);
        if (!read_chunk_header(wire, &r, &chunk) || chunk.vital || !reader_peek(&r, &id))
            return false;
        needed = chunk.len;
        /* Of the last chunk only the id: one byte, unless it is extended or long. */
        if (count == 0)
            needed = MIN(needed, (size_t)(id > 1 && id < 0x80 ? 1 : DDNET_MESSAGE_ID_MAX));
        decode_ahead(decoder, &r, needed);
        if (!reader_take(&r, needed, &chunk.body) ||
            wanted[ddnet_message_of(wire, chunk.body, needed).kind])
            return false;
        if (count == 0 && !decoder)
            return reader_left(&r) == chunk.len - needed + wire->trailer_bytes;
    }
    return true;
}

bool ddnet_packet_skim(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                       const bool wanted[DDNET_KINDS_MAX])
{
    uint8_t decompressed[DDNET_PAYLOAD_READ_MAX];
    struct reader payload = payload_of(wire, data, len);
    struct ddnet_huffman decoder;
    struct ddnet_header header;

    if (!ddnet_header_read(wire, &header, data, len) || header.chunk_count == 0)
        return false;
    if (!header.compressed)
        return skim_chunks(wire, NULL, payload, header.chunk_count, wanted);
    decoder = ddnet_huffman_of(payload.data, payload.len, decompressed, sizeof decompressed);
    return skim_chunks(wire, &decoder, reader_of(decompressed, 0), header.chunk_count, wanted);
}

size_t ddnet_chunk_size(const struct ddnet_chunk *chunk)
{
    return (chunk->vital ? 3u : 2u) + chunk->len;
}

bool ddnet_chunk_fits(const struct writer *w, const struct ddnet_wire *wire,
                      const struct ddnet_chunk *chunk)
{
    return w->len + ddnet_chunk_size(chunk) + wire->trailer_bytes <= wire->datagram_write_max;
}

void ddnet_chunk_write(struct writer *w, const struct ddnet_wire *wire,
                       const struct ddnet_chunk *chunk)
{
    unsigned flags = (chunk->resent ? CHUNK_RESENT : 0u) | (chunk->vital ? CHUNK_VITAL : 0u);
    unsigned size_mask = (1u << wire->chunk_size_bits) - 1;
    unsigned sequence_high = chunk->vital ? chunk->sequence >> 2 & ~size_mask : 0;

    writer_u8(w, (uint8_t)(flags | chunk->len >> wire->chunk_size_bits));
    writer_u8(w, (uint8_t)(sequence_high | (chunk->len & size_mask)));
    if (chunk->vital)
        writer_u8(w, (uint8_t)chunk->sequence);
    writer_bytes(w, chunk->body, chunk->len);
}

void ddnet_packet_begin(struct writer *w, const struct ddnet_wire *wire)
{
    writer_bytes(w, (uint8_t[SIXUP_HEADER_BYTES]){ 0 }, wire->header_bytes);
}

void ddnet_packet_seal(struct writer *w, const struct ddnet_wire *wire,
                       const struct ddnet_header *header, uint32_t token)
{
    struct writer place = writer_of(w->data + DDNET_HEADER_BYTES, DDNET_TOKEN_BYTES);

    ddnet_header_write(wire, header, w->data);
    writer_be32(wire->trailer_bytes ? w : &place, token);
}

void ddnet_control_write(struct writer *w, const struct ddnet_wire *wire,
                         enum ddnet_control control, uint16_t ack, const char *reason,
                         uint32_t token)
{
    ddnet_packet_begin(w, wire);
    writer_u8(w, (uint8_t)control);
    if (reason)
        ddnet_write_string(w, reason, wire->reason_max);
    ddnet_packet_seal(w, wire, &(struct ddnet_header){ .control = true, .ack = ack }, token);
}

void ddnet_handshake_write(struct writer *w, enum ddnet_control control, uint32_t token)
{
    const uint8_t head[] = { FLAG_CONTROL, 0, 0, (uint8_t)control, 'T', 'K', 'E', 'N' };

    writer_bytes(w, head, sizeof head);
    writer_be32(w, token);
}

void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender)
{
    static const uint8_t padding[DDNET_SIXUP_REQUEST_BYTES];

    writer_bytes(w, sixup_control_header, sizeof sixup_control_header);
    writer_be32(w, receiver);
    writer_u8(w, type);
    writer_be32(w, sender);
    if (direction == UP)
        writer_bytes(w, padding, sizeof padding - w->len);
}

bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender)
{
    return (direction == DOWN || data.len >= SIXUP_REQUEST_MIN) &&
           reader_match(&data, sixup_control_header, sizeof sixup_control_header) &&
           reader_be32(&data, receiver) && reader_match(&data, &type, 1) &&
           reader_be32(&data, sender);
}

void ddnet_refusal_write(struct writer *w, const uint8_t *request, size_t len, const char *reason)
{
    bool is_sixup = ddnet_shape_of(request, len) == DDNET_SHAPE_SIXUP_REQUEST;
    const struct ddnet_wire *wire = is_sixup ? &ddnet_wire_07 : &ddnet_wire_06;
    struct reader r = reader_of(request, len);
    uint32_t client_token;

    reader_skip(&r, SIXUP_HEADER_BYTES + 1);
    reader_be32(&r, &client_token);
    ddnet_control_write(w, wire, DDNET_CLOSE, 0, reason, client_token);
    /* A 0.6 newcomer has no token yet. */
    w->len -= wire->trailer_bytes;
}
