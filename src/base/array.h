/* An array on the heap that grows by doubling. It starts as NULL, with a capacity of 0. */
#pragma once

#include "base/common.h"

/* Makes room for `count` items in all. Without memory it returns false, and changes nothing. */
#define ARRAY_RESERVE(items, capacity, count)                                                      \
    array_reserve((void *)&(items), &(capacity), count, sizeof *(items))

/* `pointer` is the address of the pointer to the items, whatever their type. */
bool array_reserve(void *pointer, size_t *capacity, size_t count, size_t item_size);
