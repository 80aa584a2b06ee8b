/* What each character looks like. The data is generated; only name_rule.c reads it. */
#pragma once

#include "base/common.h"

struct code_range {
    uint32_t first;
    uint32_t last;
};

/* Characters that count for nothing, in order. */
extern const struct code_range confusable_unseen[];
extern const size_t confusable_unseen_count;

/* Words in order of code point, each a character, then what it looks like, then a space. */
extern const char *const confusable_lines[];
extern const size_t confusable_line_count;
