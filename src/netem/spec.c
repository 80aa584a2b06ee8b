#include "netem/spec.h"

#include "base/parse.h"
#include "base/text.h"
#include "netem/preset.h"
#include "netem/tc.h"
#include "netem/trace.h"
#include "netem/value.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TRACE_PATH_MAX = 1024, WARNINGS_SIZE = 512 };

struct link_spec {
    atomic_uint refs;
    struct link_params params;
    char *text;
    char warnings[];
};

/* In the order in which a spec is written back. */
enum key_id {
    KEY_PRESET,
    KEY_DELAY,
    KEY_JITTER,
    KEY_DIST,
    KEY_ORDER,
    KEY_LOSS,
    KEY_BURST,
    KEY_DROP,
    KEY_DUP,
    KEY_REORDER,
    KEY_CORRUPT,
    KEY_RATE,
    KEY_TRACE,
    KEY_OVERHEAD,
    KEY_LIMIT,
    KEY_MTU,
    KEY_AFTER,
    KEY_MATCH,
    KEY_SIZE,
    KEY_COUNT,
    KEYS
};

/* A spec on its way from text to numbers. */
struct parser {
    const struct link_spec_files *files;
    const struct preset *preset;
    char *typed[KEYS]; /* Each key's value, or NULL. */
    char *inherited[KEYS];
    char preset_text[128];
    struct link_params params;
};

/* A key is one number in the params, or else has two functions of its own. */
struct key {
    const char *name;
    const char *example;
    const struct value_kind *kind;
    size_t offset;
    bool (*parse)(struct link_params *params, char *text, struct error *err);
    void (*write)(struct writer *w, const struct link_params *params);
};

static const struct link_params clean = { .limit = LINK_DEFAULT_LIMIT };
static const char *const order_names[] = { "any", "keep" };

static bool split(char *text, char *values[KEYS], struct error *err);

#define PARSER_OF(pointer) CONTAINER_OF(pointer, struct parser, params)

static bool parse_preset(struct link_params *params, char *text, struct error *err)
{
    struct parser *parser = PARSER_OF(params);

    parser->preset = preset_find(text, err);
    if (!parser->preset)
        return false;
    text_copy(parser->preset_text, sizeof parser->preset_text, parser->preset->spec);
    return split(parser->preset_text, parser->inherited, err);
}

static void write_preset(struct writer *w, const struct link_params *params)
{
    writer_text(w, PARSER_OF(params)->preset->name);
}

static bool parse_dist(struct link_params *params, char *text, struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, jitter_dist_names, JITTER_DISTS, &index, err);

    params->dist = (enum jitter_dist)index;
    return ok;
}

static void write_dist(struct writer *w, const struct link_params *params)
{
    writer_text(w, jitter_dist_names[params->dist]);
}

static bool parse_order(struct link_params *params, char *text, struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, order_names, ARRAY_LEN(order_names), &index, err);

    params->keep_order = index != 0;
    return ok;
}

static void write_order(struct writer *w, const struct link_params *params)
{
    writer_text(w, order_names[params->keep_order]);
}

static bool parse_trace(struct link_params *params, char *path, struct error *err)
{
    const struct link_spec_files *files = PARSER_OF(params)->files;
    char *text;
    size_t len;

    if (!files)
        return error_set(err, "\"%.100s\" names a file, which only flags and config files may do",
                         path);
    if (strlen(path) > TRACE_PATH_MAX)
        return error_set(err, "\"%.100s...\" is longer than %d bytes", path, TRACE_PATH_MAX);
    text = files->read(files->arg, path, TRACE_MAX_FILE_BYTES, &len, err);
    if (text)
        params->trace = trace_parse(path, text, len, err);
    free(text);
    return params->trace != NULL;
}

static void write_trace(struct writer *w, const struct link_params *params)
{
    writer_text(w, trace_name(params->trace));
}

#define NUMBER(kind, member) &(kind), offsetof(struct link_params, member)

static const struct key keys[KEYS] = {
    [KEY_PRESET] = { "preset", "wifi", .parse = parse_preset, .write = write_preset },
    [KEY_DELAY] = { "delay", "50ms", NUMBER(value_duration, delay_ns) },
    [KEY_JITTER] = { "jitter", "10ms", NUMBER(value_duration, jitter_ns) },
    [KEY_DIST] = { "dist", "normal", .parse = parse_dist, .write = write_dist },
    [KEY_ORDER] = { "order", "keep", .parse = parse_order, .write = write_order },
    [KEY_LOSS] = { "loss", "2%", NUMBER(value_chance, loss) },
    [KEY_BURST] = { "burst", "3", NUMBER(value_burst, burst) },
    [KEY_DROP] = { "drop", "3+7", .parse = value_parse_drops, .write = value_write_drops },
    [KEY_DUP] = { "dup", "1%", NUMBER(value_chance, dup) },
    [KEY_REORDER] = { "reorder", "5%", NUMBER(value_chance, reorder) },
    [KEY_CORRUPT] = { "corrupt", "0.1%", NUMBER(value_chance, corrupt) },
    [KEY_RATE] = { "rate", "1mbit", NUMBER(value_rate, rate_bps) },
    [KEY_TRACE] = { "trace", "FILE", .parse = parse_trace, .write = write_trace },
    [KEY_OVERHEAD] = { "overhead", "28", NUMBER(value_overhead, overhead) },
    [KEY_LIMIT] = { "limit", "100", NUMBER(value_limit, limit) },
    [KEY_MTU] = { "mtu", "1200", NUMBER(value_mtu, mtu) },
    [KEY_AFTER] = { "after", "3s", NUMBER(value_duration, after_ns) },
    [KEY_MATCH] = { "match", "0:05", .parse = filter_parse_match, .write = filter_write_match },
    [KEY_SIZE] = { "size", "20-100", .parse = filter_parse_size, .write = filter_write_size },
    [KEY_COUNT] = { "count", "1", NUMBER(value_count, filter.count) },
};

static uint64_t *number_of(struct parser *parser, const struct key *key)
{
    return (uint64_t *)((char *)&parser->params + key->offset);
}

static bool find_key(const char *name, size_t *id, struct error *err)
{
    const char *names[KEYS];

    for (size_t i = 0; i < KEYS; i++)
        names[i] = keys[i].name;
    if (parse_choice(name, names, KEYS, id, err))
        return true;
    if (preset_find(name, &(struct error){ 0 }))
        return error_set(err, "\"%s\" is not a key (use preset=%s)", name, name);
    return error_prefix(err, "key ");
}

bool link_spec_find_key(const char *typed, const char **name, const struct value_kind **kind,
                        struct error *err)
{
    size_t id;

    if (!find_key(typed, &id, err))
        return false;
    *name = keys[id].name;
    *kind = keys[id].kind;
    return true;
}

/* Takes the text apart into each key's value. */
static bool split(char *text, char *values[KEYS], struct error *err)
{
    while (text) {
        char *value = strsep(&text, ",");
        char *name = text_trim(strsep(&value, "="));
        size_t id;

        if (!*name && !value)
            continue;
        if (!find_key(name, &id, err))
            return false;
        if (!value || !*(value = text_trim(value)))
            return error_set(err, "\"%s\" has no value (as in %s=%s)", name, keys[id].name,
                             keys[id].example);
        if (values[id])
            return error_set(err, "%s is given twice, as \"%.100s\" and \"%.100s\" (keep one)",
                             keys[id].name, values[id], value);
        if (id != KEY_TRACE && strchr(value, '='))
            return error_set(err, "%s \"%.100s\" runs into another key (put a comma between them)",
                             keys[id].name, value);
        values[id] = value;
    }
    return true;
}

/* Copies the text, with each part that is in tc's words put in ours. Takes the text apart. */
static bool translate(char *text, struct writer *spec, struct writer *warnings, struct error *err)
{
    while (text) {
        char *part = strsep(&text, ",");

        if (!tc_recognises(part))
            writer_text(spec, part);
        else if (!tc_translate(part, spec, warnings, err))
            return false;
        writer_text(spec, text ? "," : "");
    }
    writer_u8(spec, 0);
    return !spec->full ||
           error_set(err, "it is longer than %d bytes as key=value pairs", LINK_SPEC_MAX_LEN);
}

static char *value_of(const struct parser *parser, size_t id)
{
    return parser->typed[id] ? parser->typed[id] : parser->inherited[id];
}

/* The preset comes first, so that it fills in whatever was not typed. */
static bool parse_values(struct parser *parser, struct error *err)
{
    for (size_t id = 0; id < KEYS; id++) {
        const struct key *key = &keys[id];
        char *text = value_of(parser, id);

        if (text && !(key->kind ? value_parse(key->kind, text, number_of(parser, key), err)
                                : key->parse(&parser->params, text, err)))
            return error_prefix(err, id == KEY_TRACE && parser->files ? "%s: " : "%s ", key->name);
    }
    return true;
}

/* Runs of loss are at least one delivery apart, so a high loss needs long runs. */
static uint64_t shortest_burst(const struct link_params *params)
{
    if (params->loss == CHANCE_CERTAIN)
        return 0;
    return howmany(params->loss * BURST_UNIT, CHANCE_CERTAIN - params->loss);
}

static bool check_together(const struct parser *parser, struct error *err)
{
    const struct link_params *params = &parser->params;

    if (params->reorder && !params->delay_ns)
        return error_set(err,
                         "reorder \"%.100s\" needs a delay to skip (add one, as in delay=50ms)",
                         value_of(parser, KEY_REORDER));
    if (params->burst && !value_of(parser, KEY_LOSS))
        return error_set(err, "burst \"%.100s\" needs a loss to shape (add one, as in loss=2%%)",
                         value_of(parser, KEY_BURST));
    if (params->dist != DIST_UNIFORM && !value_of(parser, KEY_JITTER))
        return error_set(err, "dist \"%.100s\" needs jitter to shape (add it, as in jitter=10ms)",
                         value_of(parser, KEY_DIST));
    if (parser->typed[KEY_BURST] && params->burst && params->burst < shortest_burst(params))
        return error_set(
            err, "burst \"%.100s\" is too short for loss \"%.100s\" (use %" PRIu64 " or more)",
            parser->typed[KEY_BURST], value_of(parser, KEY_LOSS),
            howmany(shortest_burst(params), BURST_UNIT));
    if (parser->typed[KEY_RATE] && params->rate_bps && params->trace)
        return error_set(err, "rate \"%.100s\" and trace both set the capacity (keep one)",
                         parser->typed[KEY_RATE]);
    if (params->overhead && !value_of(parser, KEY_RATE) && !params->trace)
        return error_set(err,
                         "overhead \"%.100s\" needs a rate or a trace (add one, as in rate=1mbit)",
                         parser->typed[KEY_OVERHEAD]);
    for (size_t id = KEY_MATCH; id <= KEY_COUNT; id++)
        if (parser->typed[id] && !value_of(parser, KEY_LOSS) && !value_of(parser, KEY_DUP) &&
            !value_of(parser, KEY_CORRUPT) && !value_of(parser, KEY_REORDER))
            return error_set(err,
                             "%s chooses datagrams for loss, dup, corrupt or reorder (add one, as "
                             "in loss=100%%)",
                             keys[id].name);
    return true;
}

/* Few would write a fraction of 0.1 or more, and many a percentage; a scenario's `at` is seconds.
 */
static void warn_of_bare_numbers(struct parser *parser, struct writer *warnings)
{
    for (size_t id = 0; id < KEYS; id++) {
        const struct key *key = &keys[id];
        const char *text = parser->typed[id];
        uint64_t value = key->kind ? *number_of(parser, key) : 0;

        if (!text || !value_is_bare(text))
            continue;
        if (key->kind == &value_chance && value >= CHANCE_CERTAIN / 10)
            value_warn(warnings, "%s=%.20s is %g%% (write %g%% or %.20s%%)", key->name, text,
                       100.0 * (double)value / CHANCE_CERTAIN,
                       100.0 * (double)value / CHANCE_CERTAIN, text);
        if (id == KEY_AFTER && value)
            value_warn(warnings, "after=%.20s is %.20s ms (write %.20sms or %.20ss)", text, text,
                       text, text);
    }
}

/* Clears what has no effect, such as the parts of a preset that typed keys have made void. */
static void settle(struct link_params *params)
{
    if (params->loss == 0 || params->loss == CHANCE_CERTAIN ||
        params->burst < shortest_burst(params))
        params->burst = 0;
    if (params->trace)
        params->rate_bps = 0;
    else if (!params->rate_bps)
        params->overhead = 0;
    if (!params->jitter_ns) {
        params->dist = DIST_UNIFORM;
        params->keep_order = false;
    }
    if (!params->loss && !params->dup && !params->corrupt && !params->reorder)
        params->filter = (struct filter){ 0 };
}

static bool asks_for_nothing(const struct link_params *params)
{
    return !link_params_hold(params) && !params->loss && !params->dup && !params->corrupt &&
           !params->mtu && !params->drop_count;
}

static char *write_typed(struct parser *parser)
{
    char text[LINK_SPEC_MAX_LEN + 1];
    struct writer w = writer_of(text, sizeof text);

    for (size_t id = 0; id < KEYS; id++) {
        const struct key *key = &keys[id];

        if (!parser->typed[id])
            continue;
        writer_printf(&w, "%s%s=", w.len ? "," : "", key->name);
        if (key->kind)
            key->kind->write(&w, *number_of(parser, key));
        else
            key->write(&w, &parser->params);
    }
    return strdup(writer_finish(&w));
}

static void params_fini(struct link_params *params)
{
    free(params->drops);
    trace_free(params->trace);
}

bool link_spec_parse(const char *text, const struct link_spec_files *files, struct link_spec **out,
                     struct error *err)
{
    struct parser parser = { .files = files, .params = clean };
    char copy[LINK_SPEC_MAX_LEN + 1];
    char pairs[LINK_SPEC_MAX_LEN + 1];
    char warning_text[WARNINGS_SIZE];
    struct writer translation = writer_of(pairs, sizeof pairs);
    struct writer warnings = writer_of(warning_text, sizeof warning_text);
    size_t len = strlen(text);
    struct link_spec *spec = NULL;
    char *written = NULL;
    bool ok = false;

    *out = NULL;
    if (len > LINK_SPEC_MAX_LEN)
        return error_set(err, "\"%.40s...\" is longer than %d bytes", text, LINK_SPEC_MAX_LEN);
    memcpy(copy, text, len + 1);
    if (strcasecmp(text_trim(copy), "off") == 0)
        return true;
    if (!translate(copy, &translation, &warnings, err) || !split(pairs, parser.typed, err) ||
        !parse_values(&parser, err) || !check_together(&parser, err))
        goto out;
    if (asks_for_nothing(&parser.params)) {
        ok = true;
        goto out;
    }
    warn_of_bare_numbers(&parser, &warnings);
    len = strlen(writer_finish(&warnings)) + 1;
    if (!(written = write_typed(&parser)) || !(spec = malloc(sizeof *spec + len))) {
        error_no_memory(err);
        goto out;
    }
    settle(&parser.params);
    *spec = (struct link_spec){ .refs = 1, .params = parser.params, .text = written };
    memcpy(spec->warnings, warning_text, len);
    *out = spec;
    return true;
out:
    free(written);
    params_fini(&parser.params);
    return ok;
}

struct link_spec *link_spec_ref(struct link_spec *spec)
{
    if (spec)
        spec->refs++;
    return spec;
}

void link_spec_unref(struct link_spec *spec)
{
    if (!spec || --spec->refs > 0)
        return;
    params_fini(&spec->params);
    free(spec->text);
    free(spec);
}

const char *link_spec_text(const struct link_spec *spec)
{
    return spec ? spec->text : "";
}

const char *link_spec_warning(const struct link_spec *spec)
{
    return spec && *spec->warnings ? spec->warnings : NULL;
}

bool link_spec_equal(const struct link_spec *a, const struct link_spec *b)
{
    return a == b || link_params_equal(link_spec_params(a), link_spec_params(b));
}

const struct link_params *link_spec_params(const struct link_spec *spec)
{
    return spec ? &spec->params : &clean;
}
