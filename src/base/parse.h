/* Values as people type them. Errors quote the text; the caller puts the setting's name in front.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"

/* Decimal digits only. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, struct error *err);
/* "50ms", "1.5 s", "2500us", "10m", "1h", "7d"; a bare number counts in bare_unit_ns. */
bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *err);
/* "4096", "64KiB", "100MB", "1g". */
bool parse_bytes(const char *text, uint64_t *bytes, struct error *err);
/* Finds text among names, in any letter case. The error lists them. */
bool parse_choice(const char *text, const char *const names[], size_t count, size_t *index,
                  struct error *err);

struct unit {
    const char *name;
    double factor;
};

/*
 * A decimal number, not negative, times its unit's factor. A unit named "" allows a bare number.
 * `hint` says what would work, as in "use us, ms or s".
 */
bool parse_quantity(const char *text, const struct unit units[], size_t count, const char *hint,
                    double *out, struct error *err);

/* Finds the known name that a misspelt one most likely means. Start with { .typed = text }. */
struct nearest {
    const char *typed;
    const char *best; /* NULL while nothing offered was close. */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *known);
