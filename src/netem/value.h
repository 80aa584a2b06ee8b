/* The kinds of value in a link spec, each read and written back exactly. */
#pragma once

#include "base/error.h"
#include "base/writer.h"
#include "netem/params.h"

/* A kind of value that is one number. Errors quote the text; the caller names the key. */
struct value_kind {
    bool (*parse)(const char *text, uint64_t *out, struct error *err);
    void (*write)(struct writer *w, uint64_t value);
    uint64_t min; /* With no `parse`, it is a whole number from here to `max`. */
    uint64_t max;
};

bool value_parse(const struct value_kind *kind, const char *text, uint64_t *out, struct error *err);

extern const struct value_kind value_chance;
extern const struct value_kind value_duration;
extern const struct value_kind value_rate;
extern const struct value_kind value_limit;
extern const struct value_kind value_burst;
extern const struct value_kind value_overhead;
extern const struct value_kind value_mtu;
extern const struct value_kind value_count;

/* Whether it is a number with no unit. */
bool value_is_bare(const char *text);
/* Adds a sentence about a value that is easily misread. */
void value_warn(struct writer *warnings, const char *format, ...) PRINTF_LIKE(2);

/* "3+7+20-25", in any order. Takes the text apart. */
bool value_parse_drops(struct link_params *params, char *text, struct error *err);
void value_write_drops(struct writer *w, const struct link_params *params);
