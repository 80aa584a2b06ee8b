/* What a capture held that gave no UDP datagram, counted by kind. */
#pragma once

#include "io/frame.h"

/* Further kinds are counted together. */
enum { SKIP_KINDS_MAX = 12, SKIPS_TEXT_MAX = 64 * (SKIP_KINDS_MAX + 1) };

struct skips {
    struct skip kinds[SKIP_KINDS_MAX];
    uint64_t counts[SKIP_KINDS_MAX];
    size_t kind_count;
    uint64_t others;
};

void skips_add(struct skips *skips, struct skip skip);
/* As "TCP (12), EtherType 0x8847 (3)". */
void skips_write(struct writer *w, const struct skips *skips);
