#include "netem/value.h"

#include "base/parse.h"
#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DURATION_MAX_NS (3600 * NS_PER_S)
#define RATE_MAX_BPS 1e12
enum { LIMIT_MAX = 10000000, MTU_MAX = 65535, OVERHEAD_MAX = 65535 };

bool value_is_bare(const char *text)
{
    return text[strspn(text, "0123456789.")] == 0;
}

void value_warn(struct writer *warnings, const char *format, ...)
{
    char text[160];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    writer_printf(warnings, "%s%s", warnings->len ? "; " : "", text);
}

/* Writes value / unit in full, with no trailing zeros. unit is a power of ten. */
static void write_scaled(struct writer *w, uint64_t value, uint64_t unit, const char *suffix)
{
    writer_decimal(w, value / unit);
    value %= unit;
    if (value)
        writer_text(w, ".");
    for (; value; value %= unit) {
        unit /= 10;
        writer_decimal(w, value / unit);
    }
    writer_text(w, suffix);
}

static bool parse_chance(const char *text, uint64_t *out, struct error *err)
{
    static const struct unit units[] = { { "", CHANCE_CERTAIN }, { "%", CHANCE_CERTAIN / 100.0 } };
    double value;

    if (!parse_quantity(text, units, ARRAY_LEN(units), "use 2% or 0.02", &value, err))
        return false;
    if (value > 100.0 * CHANCE_CERTAIN || (value > CHANCE_CERTAIN && strchr(text, '%')))
        return error_set(err, "\"%.100s\" is more than certain (use 0%% to 100%%)", text);
    if (value > CHANCE_CERTAIN)
        return error_set(err, "\"%.100s\" is ambiguous (write %.100s%% or the fraction %g)", text,
                         text, value / CHANCE_CERTAIN / 100);
    *out = (uint64_t)round(value);
    return true;
}

static void write_chance(struct writer *w, uint64_t value)
{
    write_scaled(w, value, CHANCE_CERTAIN / 100, "%");
}

static bool parse_time(const char *text, uint64_t *out, struct error *err)
{
    if (!parse_duration(text, NS_PER_MS, out, err))
        return false;
    return *out <= DURATION_MAX_NS || error_set(err, "\"%.100s\" is too long (1h at most)", text);
}

static void write_time(struct writer *w, uint64_t ns)
{
    if (ns > 0 && ns < NS_PER_MS)
        write_scaled(w, ns, NS_PER_US, "us");
    else if (ns > 0 && ns % NS_PER_S == 0)
        write_scaled(w, ns, NS_PER_S, "s");
    else
        write_scaled(w, ns, NS_PER_MS, "ms");
}

/* No "kbps": tc reads that as bytes, and most people as bits. */
static bool parse_rate(const char *text, uint64_t *out, struct error *err)
{
    static const struct unit units[] = {
        { "", 1 },      { "bit", 1 },      { "kbit", 1e3 },   { "mbit", 1e6 },   { "gbit", 1e9 },
        { "bit/s", 1 }, { "kbit/s", 1e3 }, { "mbit/s", 1e6 }, { "gbit/s", 1e9 },
    };
    double value;

    *out = 0;
    if (strcasecmp(text, "off") == 0)
        return true;
    if (!parse_quantity(text, units, ARRAY_LEN(units), "use bit, kbit, mbit or gbit", &value, err))
        return false;
    if (value < 1 || value > RATE_MAX_BPS)
        return error_set(err, "\"%.100s\" is out of range (use 1bit to 1000gbit, or off)", text);
    *out = (uint64_t)round(value);
    return true;
}

static void write_rate(struct writer *w, uint64_t bps)
{
    if (bps == 0)
        writer_text(w, "off");
    else if (bps >= 1000000000)
        write_scaled(w, bps, 1000000000, "gbit");
    else if (bps >= 1000000)
        write_scaled(w, bps, 1000000, "mbit");
    else if (bps >= 1000)
        write_scaled(w, bps, 1000, "kbit");
    else
        write_scaled(w, bps, 1, "bit");
}

static bool parse_burst(const char *text, uint64_t *out, struct error *err)
{
    static const struct unit units[] = { { "", BURST_UNIT } };
    double value;

    *out = 0;
    if (strcasecmp(text, "off") == 0)
        return true;
    if (!parse_quantity(text, units, ARRAY_LEN(units), "", &value, err) || value < BURST_UNIT ||
        value > BURST_MAX * BURST_UNIT)
        return error_set(err, "\"%.100s\" is not a mean run length (use 1 to %d packets, or off)",
                         text, BURST_MAX);
    *out = (uint64_t)round(value);
    return true;
}

static void write_burst(struct writer *w, uint64_t value)
{
    if (value == 0)
        writer_text(w, "off");
    else
        write_scaled(w, value, BURST_UNIT, "");
}

const struct value_kind value_chance = { parse_chance, write_chance };
const struct value_kind value_duration = { parse_time, write_time };
const struct value_kind value_rate = { parse_rate, write_rate };
const struct value_kind value_limit = { .write = writer_decimal, .min = 1, .max = LIMIT_MAX };
const struct value_kind value_burst = { parse_burst, write_burst };
const struct value_kind value_overhead = { .write = writer_decimal, .min = 0, .max = OVERHEAD_MAX };
const struct value_kind value_mtu = { .write = writer_decimal, .min = 1, .max = MTU_MAX };
const struct value_kind value_count = { .write = writer_decimal, .min = 1, .max = UINT32_MAX };

bool value_parse(const struct value_kind *kind, const char *text, uint64_t *out, struct error *err)
{
    return kind->parse ? kind->parse(text, out, err)
                       : parse_number(text, kind->min, kind->max, out, err);
}

static bool parse_packet_number(char *text, uint32_t *out, struct error *err)
{
    uint64_t number;

    text = text_trim(text);
    if (!parse_number(text, 1, UINT32_MAX, &number, err))
        return error_set(err, "\"%.100s\" is not a packet number (count from 1, as in 3+7+20-25)",
                         text);
    *out = (uint32_t)number;
    return true;
}

static bool parse_range(char *text, struct packet_range *range, struct error *err)
{
    char *first = strsep(&text, "-");

    if (!parse_packet_number(first, &range->first, err) ||
        !parse_packet_number(text ? text : first, &range->last, err))
        return false;
    return range->first <= range->last ||
           error_set(err, "\"%u-%u\" runs backwards (use %u-%u)", range->first, range->last,
                     range->last, range->first);
}

static int compare_ranges(const void *a, const void *b)
{
    uint32_t left = ((const struct packet_range *)a)->first;
    uint32_t right = ((const struct packet_range *)b)->first;

    return (left > right) - (left < right);
}

/* Sorts them and joins those that overlap. Returns how many are left. */
static size_t merge_ranges(struct packet_range *ranges, size_t count)
{
    size_t kept = 1;

    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 1; i < count; i++) {
        struct packet_range *last = &ranges[kept - 1];

        if (ranges[i].first <= last->last)
            last->last = MAX(last->last, ranges[i].last);
        else
            ranges[kept++] = ranges[i];
    }
    return kept;
}

bool value_parse_drops(struct link_params *params, char *text, struct error *err)
{
    struct packet_range ranges[DROP_RANGES_MAX] = { 0 };
    size_t count = 0;

    do {
        if (count == DROP_RANGES_MAX)
            return error_set(err, "lists more than %d packets (join neighbours, as in 20-25)",
                             DROP_RANGES_MAX);
        if (!parse_range(strsep(&text, "+"), &ranges[count++], err))
            return false;
    } while (text);
    count = merge_ranges(ranges, count);
    params->drops = malloc(count * sizeof *ranges);
    if (!params->drops)
        return error_no_memory(err);
    memcpy(params->drops, ranges, count * sizeof *ranges);
    params->drop_count = count;
    return true;
}

void value_write_drops(struct writer *w, const struct link_params *params)
{
    for (size_t i = 0; i < params->drop_count; i++) {
        writer_printf(w, "%s%u", i ? "+" : "", params->drops[i].first);
        if (params->drops[i].last != params->drops[i].first)
            writer_printf(w, "-%u", params->drops[i].last);
    }
}
