#include "options/types.h"

#include "base/json.h"
#include "base/span.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SESSIONS_MAX = 10000000, CAP_MAX = 1000000000, SIZE_MIN_BYTES = 1024 };
#define SECONDS_MAX_NS (NS_PER_S * 86400 * 365)

bool parse_boolean(const char *text, void *flag, struct error *err)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
    size_t index;

    if (!parse_choice(text, words, ARRAY_LEN(words), &index, err))
        return error_set(err, "\"%.100s\" is not true or false", text);
    *(bool *)flag = index % 2;
    return true;
}

bool parse_name(const char *text, const char *marks, size_t max, char *out, struct error *err)
{
    size_t len = strlen(text);
    bool ok = len <= max && isalnum((unsigned char)text[0]);

    for (size_t i = 0; ok && i < len; i++)
        ok = isalnum((unsigned char)text[i]) || strchr(marks, text[i]);
    if (!ok)
        return error_set(err,
                         "\"%.100s\" cannot be a name (use up to %zu of A-Z, a-z, 0-9 and \"%s\", "
                         "starting with a letter or digit)",
                         text, max, marks);
    strncpy(out, text, max + 1);
    return true;
}

json_t *type_show_name(const void *field)
{
    return json_text(field);
}

static json_t *show_switch(const void *field)
{
    return json_boolean(*(const bool *)field);
}

const struct option_type type_switch = { SHAPE_BOOLEAN, parse_boolean, .show = show_switch };

static bool parse_negated(const char *text, void *field, struct error *err)
{
    bool *enabled = field;
    bool ok = parse_boolean(text, field, err);

    *enabled = !*enabled;
    return ok;
}

static json_t *show_negated(const void *field)
{
    return json_boolean(!*(const bool *)field);
}

const struct option_type type_negated = { SHAPE_BOOLEAN, parse_negated, .show = show_negated };

static bool parse_seconds(const char *text, void *field, struct error *err)
{
    uint64_t *ns = field;

    return parse_duration(text, NS_PER_S, ns, err) &&
           ((*ns >= NS_PER_MS && *ns <= SECONDS_MAX_NS) ||
            error_set(err, "\"%.100s\" is out of range (use 1ms to 365d)", text));
}

static json_t *show_seconds(const void *field)
{
    uint64_t ns = *(const uint64_t *)field;

    return ns % NS_PER_S ? json_real((double)ns / (double)NS_PER_S) : json_count(ns / NS_PER_S);
}

const struct option_type type_seconds = { SHAPE_NUMBER, parse_seconds, .show = show_seconds };

static bool parse_count(const char *text, uint32_t min, uint32_t max, uint32_t *out,
                        struct error *err)
{
    uint64_t number;
    bool ok = parse_number(text, min, max, &number, err);

    *out = (uint32_t)number;
    return ok;
}

static bool parse_session_cap(const char *text, void *field, struct error *err)
{
    return parse_count(text, 1, SESSIONS_MAX, field, err);
}

static bool parse_cap(const char *text, void *field, struct error *err)
{
    return parse_count(text, 0, CAP_MAX, field, err);
}

static bool parse_days(const char *text, void *field, struct error *err)
{
    return parse_count(text, 0, 100 * 365, field, err);
}

json_t *type_show_count(const void *field)
{
    return json_count(*(const uint32_t *)field);
}

const struct option_type type_session_cap = { SHAPE_NUMBER, parse_session_cap,
                                              .show = type_show_count };
const struct option_type type_days = { SHAPE_NUMBER, parse_days, .show = type_show_count };
const struct option_type type_cap = { SHAPE_NUMBER, parse_cap, .show = type_show_count };

static bool parse_port(const char *text, void *field, struct error *err)
{
    uint32_t port;
    bool ok = parse_count(text, 1, UINT16_MAX, &port, err);

    *(uint16_t *)field = (uint16_t)port;
    return ok;
}

static json_t *show_port(const void *field)
{
    uint16_t port = *(const uint16_t *)field;

    return port ? json_count(port) : json_null();
}

const struct option_type type_port = { SHAPE_NUMBER, parse_port, .show = show_port };

static bool parse_size(const char *text, void *field, struct error *err)
{
    uint64_t *bytes = field;

    return parse_bytes(text, bytes, err) &&
           (*bytes >= SIZE_MIN_BYTES ||
            error_set(err, "\"%.100s\" is too small (use 1KiB or more, such as 100MiB)", text));
}

static json_t *show_size(const void *field)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB" };
    uint64_t count = *(const uint64_t *)field;
    size_t unit = 0;

    for (; unit + 1 < ARRAY_LEN(units) && count % 1024 == 0; unit++)
        count /= 1024;
    return json_sprintf("%" PRIu64 "%s", count, units[unit]);
}

const struct option_type type_size = { SHAPE_NUMBER, parse_size, .show = show_size };

void type_clear_text(void *field)
{
    char **text = field;

    free(*text);
    *text = NULL;
}

bool type_same_text(const void *field, const void *other)
{
    const char *a = *(char *const *)field;
    const char *b = *(char *const *)other;

    return a && b ? strcmp(a, b) == 0 : a == b;
}

void *type_duplicate(const void *bytes, size_t len)
{
    void *copy = len ? malloc(len) : NULL;

    return copy ? memcpy(copy, bytes, len) : NULL;
}

static bool retain_text(void *field)
{
    char **text = field;

    return !*text || (*text = strdup(*text));
}

static bool parse_path(struct route_builder *builder, void *field, const char *text,
                       struct error *err)
{
    char **path = field;

    (void)err;
    type_clear_text(path);
    *path = source_path(builder->source, text);
    return *path != NULL;
}

static json_t *show_path(const void *field)
{
    return json_text(*(char *const *)field);
}

const struct option_type type_path = {
    SHAPE_TEXT,        .apply = parse_path,   .clear = type_clear_text, .retain = retain_text,
    .show = show_path, .same = type_same_text
};

static bool parse_path_or_off(struct route_builder *builder, void *field, const char *text,
                              struct error *err)
{
    type_clear_text(field);
    return strcmp(text, "off") == 0 || parse_path(builder, field, text, err);
}

const struct option_type type_path_or_off = { SHAPE_TEXT, .apply = parse_path_or_off,
                                              .clear = type_clear_text, .show = show_path,
                                              .same = type_same_text };

static bool add_range(const char *text, void *field, struct error *err)
{
    struct cidr_list *list = field;
    struct cidr *items;
    struct cidr parts[SPAN_CIDRS_MAX];
    struct span range;
    size_t count;

    if (!span_parse(text, &range, err))
        return false;
    count = span_split(&range, parts);
    if (list->count + count > RANGES_MAX)
        return error_set(err, "there are more ranges than the limit of %d", RANGES_MAX);
    items = reallocarray(list->items, list->count + count, sizeof *items);
    if (!items)
        return error_no_memory(err);
    memcpy(&items[list->count], parts, count * sizeof *parts);
    list->count += count;
    list->items = items;
    return true;
}

static void clear_ranges(void *field)
{
    struct cidr_list *list = field;

    free(list->items);
    *list = (struct cidr_list){ 0 };
}

static bool retain_ranges(void *field)
{
    struct cidr_list *list = field;

    list->items = type_duplicate(list->items, list->count * sizeof *list->items);
    return list->items || list->count == 0;
}

static json_t *show_ranges(const void *field)
{
    const struct cidr_list *list = field;
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        array = json_appended(array, json_text(cidr_text(&list->items[i]).text));
    return array;
}

const struct option_type type_ranges = { SHAPE_LIST, add_range, .clear = clear_ranges,
                                         .retain = retain_ranges, .show = show_ranges };
