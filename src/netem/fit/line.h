/* What a player's log says of their line. All times are of round trips. */
#pragma once

#include "base/error.h"

enum { LINE_LOG_MAX_BYTES = 64 << 20, LINE_PROBES_MAX = 1000000, LINE_REPLIES_MIN = 10 };
#define LINE_RTT_MAX_MS 3600e3
#define PROBE_LOST (-1.0)

struct line {
    size_t sent;
    double loss;
    double mean_ms;
    double deviation_ms;
    double best_ms;
    double worst_ms;

    /* Only from ping. */
    double *probes; /* `sent` of them, in order: milliseconds or PROBE_LOST. */
    size_t duplicates;
    double interval_s;
    double timeout_s; /* What a lost probe takes, if ping waits for it; else 0. */

    /* Only from mtr. */
    size_t silent_hops; /* After the one that the figures are of. */
};

/* Reads ping's output or mtr's report, and takes the text apart. It must end in a NUL. */
bool line_read(char *text, size_t len, struct line *line, struct error *err);
void line_fini(struct line *line);

/* For the readers of each format. `rows` is the text with a NUL for each line break. */

#define ROW_EACH(row, rows, len)                                                                   \
    for (const char *row = (rows); (row) < (rows) + (len); (row) += strlen(row) + 1)

/* Digits, perhaps with a point or a comma among them. Returns their end, or NULL. */
const char *line_number(const char *text, double *value);
