#include "games/ddnet/wire/huffman.h"

#include <assert.h>
#include <endian.h>
#include <pthread.h>
#include <string.h>

enum {
    END_MARKER = 256,
    SYMBOLS = 257,
    NODES = 2 * SYMBOLS - 1,
    ROOT = NODES - 1,
    LONGEST_CODE = 15,
    LOOKUP_BITS = 11,
    RUN_MAX = 6,
};

/* clang-format off */
static const uint32_t weights[SYMBOLS] = {
    1073741824, 4545, 2657, 431, 1950, 919, 444, 482, 2244, 617, 838, 542, 715, 1814, 304, 240,
    754, 212, 647, 186, 283, 131, 146, 166, 543, 164, 167, 136, 179, 859, 363, 113,
    157, 154, 204, 108, 137, 180, 202, 176, 872, 404, 168, 134, 151, 111, 113, 109,
    120, 126, 129, 100, 41, 20, 16, 22, 18, 18, 17, 19, 16, 37, 13, 21,
    362, 166, 99, 78, 95, 88, 81, 70, 83, 284, 91, 187, 77, 68, 52, 68,
    59, 66, 61, 638, 71, 157, 50, 46, 69, 43, 11, 24, 13, 19, 10, 12,
    12, 20, 14, 9, 20, 20, 10, 10, 15, 15, 12, 12, 7, 19, 15, 14,
    13, 18, 35, 19, 17, 14, 8, 5, 15, 17, 9, 15, 14, 18, 8, 10,
    2173, 134, 157, 68, 188, 60, 170, 60, 194, 62, 175, 71, 148, 67, 167, 78,
    211, 67, 156, 69, 1674, 90, 174, 53, 147, 89, 181, 51, 174, 63, 163, 80,
    167, 94, 128, 122, 223, 153, 218, 77, 200, 110, 190, 73, 174, 69, 145, 66,
    277, 143, 141, 60, 136, 53, 180, 57, 142, 57, 158, 61, 166, 112, 152, 92,
    26, 22, 21, 28, 20, 26, 30, 21, 32, 27, 20, 17, 23, 21, 30, 22,
    22, 21, 27, 25, 17, 27, 23, 18, 39, 26, 15, 21, 12, 18, 18, 27,
    20, 18, 15, 19, 11, 17, 33, 12, 18, 15, 19, 18, 16, 26, 17, 18,
    9, 10, 25, 22, 22, 17, 20, 16, 6, 16, 15, 20, 14, 18, 24, 335,
    1,
};
/* clang-format on */

/* The whole bytes that LOOKUP_BITS of input begin with. None, if the first code is longer. */
struct run {
    uint8_t bytes[RUN_MAX];
    uint8_t count;
    uint8_t bits;
};

/* Written once. Nodes below SYMBOLS are the leaves. */
static uint16_t children[NODES][2];
static struct run runs[1 << LOOKUP_BITS];
static uint16_t nodes_after_lookup[1 << LOOKUP_BITS];
static struct ddnet_code codes[NODES];
static pthread_once_t tables_built = PTHREAD_ONCE_INIT;

struct branch {
    uint32_t weight;
    uint16_t node;
};

/* Heaviest first. The order among equals decides the code, so a newcomer goes behind them. */
static void insert_branch(struct branch *list, size_t count, struct branch branch)
{
    for (; count > 0 && list[count - 1].weight < branch.weight; count--)
        list[count] = list[count - 1];
    list[count] = branch;
}

static void build_tree(void)
{
    struct branch list[SYMBOLS];
    uint16_t node = SYMBOLS;

    for (size_t symbol = 0; symbol < SYMBOLS; symbol++)
        insert_branch(list, symbol, (struct branch){ weights[symbol], (uint16_t)symbol });
    for (size_t count = SYMBOLS; count > 1; count--, node++) {
        struct branch last = list[count - 1];
        struct branch before = list[count - 2];

        children[node][0] = last.node;
        children[node][1] = before.node;
        insert_branch(list, count - 2, (struct branch){ last.weight + before.weight, node });
    }
}

/* A node is numbered above its children, so its own code is known before theirs. */
static void build_codes(void)
{
    for (unsigned node = ROOT; node >= SYMBOLS; node--) {
        struct ddnet_code code = codes[node];

        for (unsigned bit = 0; bit < 2; bit++)
            codes[children[node][bit]] =
                (struct ddnet_code){ (uint16_t)(code.bits | bit << code.count), code.count + 1 };
    }
}

static void build_tables(void)
{
    build_tree();
    build_codes();
    for (unsigned index = 0; index < ARRAY_LEN(runs); index++) {
        struct run *run = &runs[index];
        uint16_t node = ROOT;

        for (uint8_t bit = 0; bit < LOOKUP_BITS && run->count < RUN_MAX; bit++) {
            node = children[node][index >> bit & 1];
            assert(node != END_MARKER); /* Its code is among the longest. */
            if (node < END_MARKER) {
                run->bytes[run->count++] = (uint8_t)node;
                run->bits = bit + 1;
                node = ROOT;
            }
        }
        nodes_after_lookup[index] = node;
    }
}

struct ddnet_code ddnet_huffman_code(uint8_t byte)
{
    pthread_once(&tables_built, build_tables);
    return codes[byte];
}

struct ddnet_huffman ddnet_huffman_of(const uint8_t *in, size_t in_len, uint8_t *out, size_t size)
{
    pthread_once(&tables_built, build_tables);
    return (struct ddnet_huffman){ .in = in, .in_left = in_len, .out = out, .size = size };
}

static inline void refill(struct ddnet_huffman *d)
{
    uint64_t word;

    if (d->in_left >= sizeof word) {
        /* Bits of a byte that does not fit whole are set again, to the same values, next time. */
        unsigned whole_bytes = (63 - d->bit_count) / 8;

        memcpy(&word, d->in, sizeof word);
        d->bits |= le64toh(word) << d->bit_count;
        d->bit_count += 8 * whole_bytes;
        d->in += whole_bytes;
        d->in_left -= whole_bytes;
        return;
    }
    for (; d->in_left > 0 && d->bit_count < 56; d->in_left--, d->bit_count += 8)
        d->bits |= (uint64_t)*d->in++ << d->bit_count;
}

/* Decodes one symbol bit by bit, from a node that is `used` bits into its code. */
static inline void walk(struct ddnet_huffman *d, unsigned node, unsigned used)
{
    for (; node >= SYMBOLS; used++)
        node = children[node][d->bits >> used & 1];
    if (used > d->bit_count || (node != END_MARKER && d->len == d->size)) {
        d->status = DDNET_HUFFMAN_BROKEN;
    } else if (node == END_MARKER) {
        d->status = DDNET_HUFFMAN_END;
    } else {
        d->out[d->len++] = (uint8_t)node;
        d->bits >>= used;
        d->bit_count -= used;
    }
}

enum ddnet_huffman_status ddnet_huffman_decode(struct ddnet_huffman *decoder, size_t wanted)
{
    /* A copy, which can live in registers: the output might alias the original. */
    struct ddnet_huffman d = *decoder;

    while (d.status == DDNET_HUFFMAN_MORE && d.len < wanted) {
        const struct run *run;
        size_t index;

        if (d.bit_count < LONGEST_CODE)
            refill(&d);
        index = d.bits % ARRAY_LEN(runs);
        run = &runs[index];
        if (run->count == 0) {
            walk(&d, nodes_after_lookup[index], LOOKUP_BITS);
        } else if (run->bits > d.bit_count || d.size - d.len < sizeof *run) {
            walk(&d, ROOT, 0);
        } else {
            /* One store; what follows the run's bytes is overwritten or never counted. */
            memcpy(d.out + d.len, run, sizeof *run);
            d.len += run->count;
            d.bit_count -= run->bits;
            d.bits >>= run->bits;
        }
    }
    *decoder = d;
    return d.status;
}
