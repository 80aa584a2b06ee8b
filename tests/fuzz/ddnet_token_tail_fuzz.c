/*
 * Two tokens and a datagram. Whatever is spliced ends in the new token, and
 * what an honest sender compresses decodes as before.
 */
#include "fuzz.h"

#include "games/ddnet/wire/packet.h"
#include "games/ddnet/wire/token_tail.h"
#include "support/ddnet_compress.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void splice_anything(const struct ddnet_token_tail *from, const struct ddnet_token_tail *to,
                            const uint8_t *data, size_t len)
{
    uint8_t out[DDNET_DATAGRAM_MAX];
    size_t out_len = ddnet_token_tail_splice(from, to, data, len, out);

    if (out_len == 0)
        return;
    require(ddnet_token_tail_ends(from, data, len));
    require(ddnet_token_tail_ends(to, out, out_len));
    require(memcmp(out + 1, data + 1, DDNET_HEADER_BYTES - 1) == 0);
}

static void splice_honest(const struct ddnet_token_tail *from, const struct ddnet_token_tail *to,
                          const uint8_t *body, size_t body_len)
{
    uint8_t plain[DDNET_DATAGRAM_MAX];
    uint8_t packed[DDNET_DATAGRAM_MAX];
    uint8_t out[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(plain, sizeof plain);
    struct ddnet_packet packet;
    size_t len;

    ddnet_packet_begin(&w, &ddnet_wire_06);
    writer_bytes(&w, body, body_len);
    ddnet_packet_seal(&w, &ddnet_wire_06, &(struct ddnet_header){ 0 }, from->token);
    if (w.full || !(len = ddnet_compress(plain, w.len, packed, sizeof packed)))
        return;
    len = ddnet_token_tail_splice(from, to, packed, len, out);
    require(ddnet_packet_read(&ddnet_wire_06, &packet, out, len) != DDNET_UNREADABLE);
    require(packet.token == to->token);
    require(memcmp(packet.header.compressed ? packet.decompressed : out + DDNET_HEADER_BYTES, body,
                   body_len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    struct ddnet_token_tail from;
    struct ddnet_token_tail to;
    uint32_t tokens[2];

    if (!reader_be32(&r, &tokens[0]) || !reader_be32(&r, &tokens[1]))
        return 0;
    from = ddnet_token_tail_of(tokens[0]);
    to = ddnet_token_tail_of(tokens[1]);
    size = reader_rest(&r, &data);
    splice_anything(&from, &to, data, size);
    splice_honest(&from, &to, data, size);
    return 0;
}
