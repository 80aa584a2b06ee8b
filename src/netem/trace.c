#include "netem/trace.h"

#include "base/parse.h"
#include "base/reader.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { TIMESTAMP_MAX_LEN = 40 };

struct trace {
    char *name;
    size_t count;
    uint32_t at_ms[]; /* Never falling. The last is above 0, and is the length of a round. */
};

static size_t count_lines(const char *text, size_t len)
{
    size_t lines = 1;

    for (size_t i = 0; i < len; i++)
        lines += text[i] == '\n';
    return lines;
}

/* Takes one line and gives it without the spaces around it, cut to fit. False at the end. */
static bool next_line(struct reader *r, char out[TIMESTAMP_MAX_LEN + 1])
{
    struct reader line;
    const uint8_t *text;
    uint8_t byte;
    size_t len;

    if (reader_left(r) == 0)
        return false;
    if (!reader_until(r, '\n', &line))
        reader_part(r, reader_left(r), &line);
    while (reader_peek(&line, &byte) && isspace(byte))
        reader_skip(&line, 1);
    len = reader_rest(&line, &text);
    while (len > 0 && isspace(text[len - 1]))
        len--;
    /* A NUL, or what is cut off, must not leave a number that looks right. */
    for (size_t i = 0; i < MIN(len, TIMESTAMP_MAX_LEN); i++)
        out[i] = text[i] && i + 1 < TIMESTAMP_MAX_LEN ? (char)text[i] : '?';
    out[MIN(len, TIMESTAMP_MAX_LEN)] = 0;
    return true;
}

static bool add_chance(struct trace *trace, const char *line, struct error *err)
{
    uint32_t before = trace->count ? trace->at_ms[trace->count - 1] : 0;
    uint64_t at_ms;

    if (!parse_number(line, 0, TRACE_MAX_MS, &at_ms, err))
        return error_set(err, "\"%s\" is not a timestamp (use whole milliseconds, up to %d)", line,
                         TRACE_MAX_MS);
    if (at_ms < before)
        return error_set(err, "\"%s\" is earlier than the %u before it (sort the timestamps)", line,
                         before);
    if (trace->count == TRACE_MAX_CHANCES)
        return error_set(err, "a trace may have %d timestamps at most", TRACE_MAX_CHANCES);
    trace->at_ms[trace->count++] = (uint32_t)at_ms;
    return true;
}

static bool read_chances(struct trace *trace, struct reader r, struct error *err)
{
    char line[TIMESTAMP_MAX_LEN + 1];

    for (size_t number = 1; next_line(&r, line); number++)
        if (*line && *line != '#' && !add_chance(trace, line, err))
            return error_prefix(err, "%.200s:%zu: ", trace->name, number);
    if (trace->count == 0 || trace->at_ms[trace->count - 1] == 0)
        return error_set(err, "%.200s: no timestamp above 0 (write one a line, in milliseconds)",
                         trace->name);
    return true;
}

struct trace *trace_parse(const char *name, const char *text, size_t len, struct error *err)
{
    size_t lines = count_lines(text, len);
    struct trace *trace = malloc(sizeof *trace + MIN(lines, TRACE_MAX_CHANCES) * sizeof(uint32_t));

    if (!trace || !(trace->name = strdup(name))) {
        free(trace);
        error_no_memory(err);
        return NULL;
    }
    trace->count = 0;
    text = text_skip_bom(text, &len);
    if (!read_chances(trace, reader_of(text, len), err)) {
        trace_free(trace);
        return NULL;
    }
    return trace;
}

void trace_free(struct trace *trace)
{
    if (trace)
        free(trace->name);
    free(trace);
}

bool trace_equal(const struct trace *a, const struct trace *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->count == b->count && memcmp(a->at_ms, b->at_ms, a->count * sizeof *a->at_ms) == 0;
}

const char *trace_name(const struct trace *trace)
{
    return trace->name;
}

static uint64_t round_ns(const struct trace *trace)
{
    return trace->at_ms[trace->count - 1] * NS_PER_MS;
}

uint64_t trace_mean_bps(const struct trace *trace)
{
    return trace->count * TRACE_CHANCE_BYTES * 8 * (NS_PER_S / NS_PER_MS) /
           trace->at_ms[trace->count - 1];
}

static uint64_t chance_ns(const struct trace *trace, uint64_t chance)
{
    return chance / trace->count * round_ns(trace) +
           trace->at_ms[chance % trace->count] * NS_PER_MS;
}

/* at_ns is above 0. */
static uint64_t first_chance_from(const struct trace *trace, uint64_t at_ns)
{
    uint64_t round = (at_ns - 1) / round_ns(trace);
    uint64_t offset_ns = at_ns - round * round_ns(trace);
    size_t low = 0;
    size_t high = trace->count - 1;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (trace->at_ms[middle] * NS_PER_MS < offset_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return round * trace->count + low;
}

uint64_t trace_send(const struct trace *trace, struct trace_cursor *cursor, size_t len,
                    uint64_t at_ns)
{
    /* A chance that nobody took is gone; one that is still ahead is shared, byte by byte. */
    if (chance_ns(trace, cursor->chance) < at_ns)
        *cursor = (struct trace_cursor){ .chance = first_chance_from(trace, at_ns) };
    for (cursor->used_bytes += len; cursor->used_bytes > TRACE_CHANCE_BYTES; cursor->chance++)
        cursor->used_bytes -= TRACE_CHANCE_BYTES;
    return chance_ns(trace, cursor->chance);
}
