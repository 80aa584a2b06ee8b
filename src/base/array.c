#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_reserve(void *pointer, size_t *capacity, size_t count, size_t item_size)
{
    size_t larger = MAX(count, 2 * *capacity);
    void *items;

    if (count <= *capacity)
        return true;
    memcpy(&items, pointer, sizeof items);
    items = reallocarray(items, larger, item_size);
    if (!items)
        return false;
    memcpy(pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}
