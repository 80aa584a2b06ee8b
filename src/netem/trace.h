/* A Mahimahi trace: the moments at which a link may deliver 1500 bytes, in an endless loop. */
#pragma once

#include "base/common.h"
#include "base/error.h"

enum {
    TRACE_CHANCE_BYTES = 1500,
    TRACE_MAX_FILE_BYTES = 64 << 20,
    TRACE_MAX_CHANCES = 8000000,
    TRACE_MAX_MS = 24 * 3600 * 1000,
};

struct trace;

/* How far one link has used the trace up. Start it zeroed. */
struct trace_cursor {
    uint64_t chance; /* Counts on through every round. */
    size_t used_bytes;
};

/* Errors begin with "NAME:LINE: " or "NAME: ". */
struct trace *trace_parse(const char *name, const char *text, size_t len, struct error *err);
void trace_free(struct trace *trace);
/* Accepts NULL. */
bool trace_equal(const struct trace *a, const struct trace *b);
const char *trace_name(const struct trace *trace);
/* Its capacity over one round, in bits a second. */
uint64_t trace_mean_bps(const struct trace *trace);

/* Sends `len` bytes that arrive at `at_ns` of the trace's time. Returns when the last one leaves.
 */
uint64_t trace_send(const struct trace *trace, struct trace_cursor *cursor, size_t len,
                    uint64_t at_ns);
