/* The two shapes of our generated Unicode tables, and the look-ups in them. */
#pragma once

#include "base/common.h"

struct code_range {
    uint32_t first;
    uint32_t last;
};

struct code_set {
    const struct code_range *ranges; /* In order. */
    size_t count;
};

struct code_map {
    /* Words in order of code point, each a character, then what it stands for, then a space. */
    const char *const *lines;
    size_t count;
};

bool code_set_has(const struct code_set *set, uint32_t code);
/* What one character in UTF-8 stands for, ended by a space. NULL if it stands for itself. */
const char *code_map_find(const struct code_map *map, const char *character, size_t len);
