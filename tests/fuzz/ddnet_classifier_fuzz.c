/*
 * A dialect, a token and a datagram. Whatever the kernel forwards, the decoder finds in it only
 * unreliable chunks of the allowed kinds. A single chunk that passes also passes compressed.
 */
#include "fuzz.h"

#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/wire/packet.h"
#include "support/ddnet_compress.h"
#include "support/fast_path.h"

#include <stdlib.h>
#include <string.h>

enum { ACK = 0x102, ACK_OUT = 0x203, TOKEN_OUT = 0x0a0b0c0d };

static void require(bool holds)
{
    if (!holds)
        abort();
}

static struct fast_path path_of(const struct ddnet_wire *wire, uint32_t token)
{
    /* INPUT and two kinds of snapshot, in either dialect. */
    struct ddnet_pin pin = {
        { .token = token }, 1ull << 33 | 1ull << 41 | 1 << 13 | 1 << 15, TOKEN_OUT, ACK, ACK_OUT
    };
    struct fast_path path = { .classifier = DDNET_CLASSIFIER };

    if (wire->trailer_bytes)
        pin.token = ddnet_token_tail_of(token);
    memcpy(path.words, &pin, sizeof pin);
    return path;
}

/* Returns whether it is forwarded. */
static bool check(const struct ddnet_wire *wire, uint32_t token, const uint8_t *data, size_t len)
{
    struct fast_path path = path_of(wire, token);
    const struct ddnet_pin *pin = (const struct ddnet_pin *)path.words;
    uint8_t out[2 * DDNET_DATAGRAM_MAX];
    struct ddnet_packet packet;
    struct ddnet_header header;
    enum ddnet_reading reading;

    memcpy(out, data, len);
    if (!fake_forward(&path, out, len))
        return false;
    require(ddnet_shape_of(data, len) == DDNET_SHAPE_OTHER || !wire->trailer_bytes);
    require(ddnet_header_read(wire, &header, data, len) && header.ack == ACK);
    require(ddnet_header_read(wire, &header, out, len) && header.ack == ACK_OUT);
    require(!header.control && !header.resend && header.chunk_count == data[2]);
    require(memcmp(out + wire->header_bytes, data + wire->header_bytes, len - wire->header_bytes) ==
            0);
    reading = ddnet_packet_read(wire, &packet, out, len);
    require(header.compressed || reading == DDNET_READ);
    for (const struct ddnet_chunk *c = packet.chunks; c < packet.chunks + packet.chunk_count; c++)
        require(!c->vital && c->len > 0 && c->body[0] < 64 && pin->allowed >> c->body[0] & 1);
    if (!wire->trailer_bytes)
        require(reading == DDNET_UNREADABLE || packet.token == TOKEN_OUT);
    else if (!header.compressed)
        require(packet.token == token);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    uint8_t plain[2 * DDNET_DATAGRAM_MAX];
    uint8_t packed[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(plain, sizeof plain);
    const struct ddnet_wire *wire;
    uint32_t token;
    uint8_t choice;
    bool passed;
    size_t len;

    if (!reader_u8(&r, &choice) || !reader_be32(&r, &token) || size > DDNET_DATAGRAM_MAX + 16)
        return 0;
    wire = choice & 1 ? &ddnet_wire_07 : &ddnet_wire_06;
    size = reader_rest(&r, &data);
    check(wire, token, data, size);

    /* Again as the chunks of a packet that is otherwise right, which few inputs would be. */
    ddnet_packet_begin(&w, wire);
    writer_bytes(&w, data, size);
    ddnet_packet_seal(&w, wire, &(struct ddnet_header){ .ack = ACK, .chunk_count = choice >> 1 },
                      token);
    passed = check(wire, token, plain, w.len);
    len = ddnet_compress_in(wire, plain, w.len, packed, sizeof packed);
    if (len > 0 && !check(wire, token, packed, len))
        require(!passed || choice >> 1 > 1);
    return 0;
}
