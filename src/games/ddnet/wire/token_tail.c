#include "games/ddnet/wire/token_tail.h"

#include "games/ddnet/wire/huffman.h"
#include "games/ddnet/wire/packet.h"

#include <endian.h>
#include <string.h>

struct ddnet_token_tail ddnet_token_tail_of(__u32 token)
{
    struct ddnet_token_tail tail = { .token = token };

    for (int shift = 24; shift >= 0; shift -= 8) {
        struct ddnet_code code = ddnet_huffman_code((uint8_t)(token >> shift));

        tail.bits |= (uint64_t)code.bits << tail.count;
        tail.count += code.count;
    }
    return tail;
}

static bool find_plain(uint32_t token, const uint8_t *payload, size_t len, size_t *start_bit)
{
    uint32_t found = htobe32(token);

    *start_bit = 8 * (len - DDNET_TOKEN_BYTES);
    return len >= DDNET_TOKEN_BYTES &&
           memcmp(payload + len - DDNET_TOKEN_BYTES, &found, sizeof found) == 0;
}

static bool find_coded(const struct ddnet_token_tail *tail, const uint8_t *payload, size_t len,
                       size_t *start_bit)
{
    uint64_t window[2] = { 0 };
    size_t taken;
    size_t end_bit;

    while (len > 0 && payload[len - 1] == 0)
        len--;
    if (len == 0)
        return false;
    taken = MIN(len, sizeof window);
    memcpy((uint8_t *)window + sizeof window - taken, payload + len - taken, taken);
    end_bit = 8 * len - ddnet_tail_padding(payload[len - 1]);
    *start_bit = end_bit - DDNET_END_BITS_SEEN - tail->count;
    return end_bit >= DDNET_END_BITS_SEEN + tail->count &&
           ddnet_token_tail_matches(tail, le64toh(window[0]), le64toh(window[1]));
}

/* *start_bit counts from the start of the payload. */
static bool find(const struct ddnet_token_tail *tail, const uint8_t *data, size_t len,
                 struct ddnet_header *header, size_t *start_bit)
{
    if (!ddnet_header_read(&ddnet_wire_06, header, data, len))
        return false;
    data += DDNET_HEADER_BYTES;
    len -= DDNET_HEADER_BYTES;
    return header->compressed ? find_coded(tail, data, len, start_bit)
                              : find_plain(tail->token, data, len, start_bit);
}

bool ddnet_token_tail_ends(const struct ddnet_token_tail *tail, const __u8 *data, size_t len)
{
    struct ddnet_header header;
    size_t start_bit;

    return find(tail, data, len, &header, &start_bit);
}

static size_t overwrite_token(uint8_t *datagram, size_t len, uint32_t token)
{
    struct writer w = writer_of(datagram + len - DDNET_TOKEN_BYTES, DDNET_TOKEN_BYTES);

    writer_be32(&w, token);
    return len;
}

static size_t write_uncompressed(uint32_t from, uint32_t to, struct ddnet_header header,
                                 const uint8_t *data, size_t len, uint8_t *out)
{
    struct ddnet_huffman decoder =
        ddnet_huffman_of(data + DDNET_HEADER_BYTES, len - DDNET_HEADER_BYTES,
                         out + DDNET_HEADER_BYTES, DDNET_PAYLOAD_READ_MAX);
    size_t start_bit;

    if (ddnet_huffman_decode(&decoder, SIZE_MAX) != DDNET_HUFFMAN_END ||
        !find_plain(from, decoder.out, decoder.len, &start_bit))
        return 0;
    header.compressed = false;
    ddnet_header_write(&ddnet_wire_06, &header, out);
    return overwrite_token(out, DDNET_HEADER_BYTES + decoder.len, to);
}

size_t ddnet_token_tail_splice(const struct ddnet_token_tail *from,
                               const struct ddnet_token_tail *to, const __u8 *data, size_t len,
                               __u8 *out)
{
    struct ddnet_header header;
    size_t start_bit;
    size_t at;
    size_t out_len;
    unsigned kept;
    uint64_t words[2];

    if (!find(from, data, len, &header, &start_bit))
        return 0;
    if (!header.compressed) {
        memcpy(out, data, len);
        return overwrite_token(out, len, to->token);
    }
    out_len = DDNET_HEADER_BYTES + (start_bit + to->count + DDNET_END_BITS + 7) / 8;
    if (out_len > ddnet_wire_06.datagram_write_max)
        return write_uncompressed(from->token, to->token, header, data, len, out);

    at = DDNET_HEADER_BYTES + start_bit / 8;
    kept = start_bit % 8;
    words[0] = to->bits | (uint64_t)DDNET_END_CODE << to->count;
    words[1] = (uint64_t)DDNET_END_CODE >> (64 - to->count);
    /* In two steps, since `kept` may be 0. */
    words[1] = htole64(words[1] << kept | words[0] >> 1 >> (63 - kept));
    words[0] = htole64(words[0] << kept | (data[at] & ((1u << kept) - 1)));
    memcpy(out, data, at);
    memcpy(out + at, words, out_len - at);
    return out_len;
}
