#include "games/ddnet/fast/table.h"

#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/wire/huffman.h"

#include <assert.h>

enum { SECOND_ENTRIES = 1 << DDNET_SECOND_BITS };

/* Sets each entry whose index begins with these bits. */
static void spread(uint16_t *entries, size_t count, unsigned bits, unsigned bit_count, size_t value)
{
    for (size_t index = bits; index < count; index += (size_t)1 << bit_count)
        entries[index] = (uint16_t)value;
}

void ddnet_fast_table_fill(void *memory)
{
    struct ddnet_fast_table *table = memory;
    size_t leaf_count = 0;

    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        struct ddnet_code code = ddnet_huffman_code((uint8_t)byte);
        uint16_t *first = &table->first[code.bits % ARRAY_LEN(table->first)];
        unsigned leaf = byte << 4 | code.count;

        assert(leaf_count + SECOND_ENTRIES <= DDNET_LEAVES);
        if (code.count <= DDNET_FIRST_BITS) {
            spread(table->first, ARRAY_LEN(table->first), code.bits, code.count,
                   leaf_count << DDNET_SECOND_BITS);
            table->leaves[leaf_count++] = (uint16_t)leaf;
            continue;
        }
        if (*first == 0) {
            *first = (uint16_t)(leaf_count << DDNET_SECOND_BITS | (SECOND_ENTRIES - 1));
            leaf_count += SECOND_ENTRIES;
        }
        spread(table->leaves + (*first >> DDNET_SECOND_BITS), SECOND_ENTRIES,
               code.bits >> DDNET_FIRST_BITS, code.count - DDNET_FIRST_BITS, leaf);
    }
}
