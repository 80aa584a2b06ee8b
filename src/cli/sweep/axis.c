#include "cli/sweep/axis.h"

#include "base/text.h"
#include "cli/sweep/spec_text.h"
#include "netem/spec.h"
#include "netem/value.h"

#include <stdlib.h>
#include <string.h>

static bool add_value(struct axis *axis, const char *value, struct error *err)
{
    if (!*value)
        return error_set(err, "%s has an empty value", axis->key);
    if (axis->count == AXIS_VALUES_MAX)
        return error_set(err, "%s has more than %d values", axis->key, AXIS_VALUES_MAX);
    axis->values[axis->count++] = text_printf("%s", value);
    return true;
}

static bool parse_list(struct axis *axis, char *text, struct error *err)
{
    while (text)
        if (!add_value(axis, text_trim(strsep(&text, ",")), err))
            return false;
    return true;
}

static bool parse_range(struct axis *axis, const struct value_kind *kind, char *text,
                        struct error *err)
{
    char *step_text = strstr(text, "..");
    char *to_text;
    uint64_t from;
    uint64_t to;
    uint64_t step;

    *step_text = 0;
    step_text += strlen("..");
    to_text = strsep(&step_text, ":");
    if (!kind)
        return error_set(err, "%s is not a number, so list its values (as in %s=A,B,C)", axis->key,
                         axis->key);
    if (!step_text)
        return error_set(err, "the range has no step (as in loss=0%%..20%%:5%%)");
    if (!value_parse(kind, text_trim(text), &from, err) ||
        !value_parse(kind, text_trim(to_text), &to, err))
        return error_prefix(err, "%s ", axis->key);
    if (!value_parse(kind, text_trim(step_text), &step, err))
        return error_prefix(err, "step ");
    if (step == 0)
        return error_set(err, "the step must be more than 0");
    for (uint64_t gone = 0; gone <= MAX(from, to) - MIN(from, to); gone += step) {
        char value[32];
        struct writer w = writer_of(value, sizeof value);

        kind->write(&w, from <= to ? from + gone : from - gone);
        if (!add_value(axis, writer_finish(&w), err))
            return false;
    }
    return true;
}

/* Values that are not numbers are taken to be listed from the mildest. */
static bool rank(struct axis *axis, const struct value_kind *kind, struct error *err)
{
    bool less_is_worse = kind == &value_rate || kind == &value_limit || kind == &value_mtu ||
                         strcmp(axis->key, "after") == 0;
    uint64_t harshness[AXIS_VALUES_MAX] = { 0 };

    for (size_t i = 0; kind && i < axis->count; i++) {
        if (!value_parse(kind, axis->values[i], &harshness[i], err))
            return error_prefix(err, "%s ", axis->key);
        if (less_is_worse && (harshness[i] || kind != &value_rate))
            harshness[i] = UINT64_MAX - harshness[i];
    }
    for (size_t i = 0; i < axis->count; i++)
        for (size_t other = 0; other < axis->count; other++)
            axis->ranks[i] +=
                harshness[other] < harshness[i] || (harshness[other] == harshness[i] && other < i);
    return true;
}

static bool parse_words(struct axis *axis, char *text, struct error *err)
{
    char *key = text_trim(strsep(&text, "="));
    const struct value_kind *kind;

    if (!text)
        return error_set(err, "\"%.100s\" is not KEY=FROM..TO:STEP or KEY=A,B,C", key);
    if (!link_spec_find_key(key, &axis->key, &kind, err))
        return false;
    if (!strstr(text, "..") || strcmp(axis->key, "trace") == 0)
        return parse_list(axis, text, err) && rank(axis, kind, err);
    return parse_range(axis, strcmp(axis->key, "drop") == 0 ? &value_count : kind, text, err) &&
           rank(axis, kind, err);
}

bool axis_parse(struct axis *axis, const char *text, struct error *err)
{
    char *copy = text_printf("%s", text);
    bool ok = parse_words(axis, copy, err);

    free(copy);
    return ok;
}

void axis_fini(struct axis *axis)
{
    for (size_t i = 0; i < axis->count; i++)
        free(axis->values[i]);
}
