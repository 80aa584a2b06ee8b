#include "netem/filter.h"

#include "base/parse.h"
#include "base/reader.h"
#include "base/text.h"
#include "netem/params.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_length(char *text, uint16_t *out, struct error *err)
{
    uint64_t number;

    if (!parse_number(text_trim(text), 0, UINT16_MAX, &number, err))
        return false;
    *out = (uint16_t)number;
    return true;
}

bool filter_parse_match(struct link_params *params, char *text, struct error *err)
{
    struct filter *filter = &params->filter;
    char *offset = strsep(&text, ":");
    const char *hex;
    size_t digits;

    if (!text)
        return error_set(err, "\"%.100s\" is not OFFSET:HEX (as in 0:05)", offset);
    if (!parse_length(offset, &filter->match_offset, err))
        return error_prefix(err, "offset ");
    text = text_trim(text);
    hex = strncasecmp(text, "0x", 2) == 0 ? &text[2] : text;
    digits = strlen(hex);
    if (digits == 0 || digits % 2 != 0 || strspn(hex, "0123456789abcdefABCDEF") != digits)
        return error_set(err, "\"%.100s\" is not bytes in hex (two digits each, as in 0:05)", text);
    if (digits / 2 > MATCH_MAX_BYTES)
        return error_set(err, "\"%.20s...\" is longer than %d bytes", text, MATCH_MAX_BYTES);
    filter->match_len = (uint8_t)(digits / 2);
    for (size_t i = 0; i < filter->match_len; i++)
        filter->match[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
    return true;
}

bool filter_parse_size(struct link_params *params, char *text, struct error *err)
{
    struct filter *filter = &params->filter;
    char *min = strsep(&text, "-");

    if (!parse_length(min, &filter->size_min, err) ||
        !parse_length(text ? text : min, &filter->size_max, err))
        return error_set(err, "is not MIN-MAX in bytes, from 0 to %d (as in 20-100)", UINT16_MAX);
    filter->has_size = true;
    return filter->size_min <= filter->size_max ||
           error_set(err, "\"%u-%u\" runs backwards (use %u-%u)", filter->size_min,
                     filter->size_max, filter->size_max, filter->size_min);
}

void filter_write_match(struct writer *w, const struct link_params *params)
{
    writer_printf(w, "%u:", params->filter.match_offset);
    writer_hex(w, params->filter.match, params->filter.match_len);
}

void filter_write_size(struct writer *w, const struct link_params *params)
{
    writer_decimal(w, params->filter.size_min);
    if (params->filter.size_max != params->filter.size_min)
        writer_printf(w, "-%u", params->filter.size_max);
}

bool filter_fits(const struct filter *filter, const uint8_t *data, size_t len)
{
    struct reader r;

    if (filter->has_size && (len < filter->size_min || len > filter->size_max))
        return false;
    if (filter->match_len == 0)
        return true;
    r = reader_of(data, len);
    return reader_skip(&r, filter->match_offset) &&
           reader_match(&r, filter->match, filter->match_len);
}

bool filter_equal(const struct filter *a, const struct filter *b)
{
    return a->count == b->count && a->has_size == b->has_size && a->size_min == b->size_min &&
           a->size_max == b->size_max && a->match_offset == b->match_offset &&
           a->match_len == b->match_len && memcmp(a->match, b->match, a->match_len) == 0;
}
