#include "peers/compress.h"

#include "games/ddnet/wire/huffman.h"

enum { END_MARKER = 256, SYMBOLS = 257, PATTERN_BITS = 16 };

struct code {
    uint32_t bits;
    unsigned length;
};

static unsigned first_symbol(uint32_t pattern)
{
    uint8_t in[16] = { (uint8_t)pattern, (uint8_t)(pattern >> 8) }, out[256];
    struct ddnet_huffman decoder = ddnet_huffman_of(in, sizeof(in), out, sizeof(out));

    ddnet_huffman_decode(&decoder, 1);
    return decoder.len > 0 ? out[0] : END_MARKER;
}

/*
 * The decoder gives the codes away. Bits are read from the low end, so a symbol's code is the least
 * pattern that begins with it, and each bit of its length halves the number of such patterns.
 */
static void learn_codes(struct code codes[SYMBOLS])
{
    unsigned patterns[SYMBOLS] = { 0 };

    for (uint32_t pattern = 0; pattern < 1U << PATTERN_BITS; pattern++) {
        unsigned symbol = first_symbol(pattern);

        if (patterns[symbol]++ == 0)
            codes[symbol].bits = pattern;
    }
    for (size_t symbol = 0; symbol < SYMBOLS; symbol++)
        codes[symbol].length = PATTERN_BITS - (unsigned)__builtin_ctz(patterns[symbol]);
}

void compress_payload(struct writer *out, const uint8_t *data, size_t len)
{
    static struct code codes[SYMBOLS];
    uint64_t bits = 0;
    unsigned count = 0;

    if (codes[END_MARKER].length == 0)
        learn_codes(codes);
    for (size_t i = 0; i <= len; i++) {
        const struct code *code = &codes[i < len ? data[i] : END_MARKER];

        bits |= (uint64_t)code->bits << count;
        count += code->length;
        if (count >= 32) {
            writer_le32(out, (uint32_t)bits);
            bits >>= 32;
            count -= 32;
        }
    }
    for (unsigned written = 0; written < count; written += 8)
        writer_u8(out, (uint8_t)(bits >> written));
}
