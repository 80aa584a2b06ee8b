#include "games/ddnet/moderation/code_table.h"

#include <string.h>

bool code_set_has(const struct code_set *set, uint32_t code)
{
    size_t low = 0;

    for (size_t high = set->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;

        if (set->ranges[middle].first <= code)
            low = middle;
        else
            high = middle;
    }
    return code >= set->ranges[low].first && code <= set->ranges[low].last;
}

/* UTF-8 sorts as its code points do, so the search needs no decoding. */
const char *code_map_find(const struct code_map *map, const char *character, size_t len)
{
    size_t low = 0;

    for (size_t high = map->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;

        if (strncmp(map->lines[middle], character, len) <= 0)
            low = middle;
        else
            high = middle;
    }
    for (const char *word = map->lines[low]; *word; word = strchr(word, ' ') + 1) {
        int order = strncmp(word, character, len);

        if (order >= 0)
            return order == 0 ? word + len : NULL;
    }
    return NULL;
}
