/* `match`, `size` and `count`: the datagrams that a link's chances apply to. */
#pragma once

#include "base/error.h"
#include "base/writer.h"

struct link_params;

enum { MATCH_MAX_BYTES = 32 };

/* Zeroed, it takes every datagram. */
struct filter {
    uint64_t count; /* Only the first so many that fit; 0 for all. The link does the counting. */
    bool has_size;
    uint16_t size_min;
    uint16_t size_max;
    uint16_t match_offset;
    uint8_t match_len;
    uint8_t match[MATCH_MAX_BYTES];
};

/* "4:0aff", and "20-100" or "20". Both take the text apart. */
bool filter_parse_match(struct link_params *params, char *text, struct error *err);
bool filter_parse_size(struct link_params *params, char *text, struct error *err);
void filter_write_match(struct writer *w, const struct link_params *params);
void filter_write_size(struct writer *w, const struct link_params *params);

bool filter_fits(const struct filter *filter, const uint8_t *data, size_t len);
bool filter_equal(const struct filter *a, const struct filter *b);
