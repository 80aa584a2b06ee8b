#include "config/scenario_file.h"

#include "options/source.h"
#include "options/toml/parse.h"

/* A shorter round would keep the control thread busy with nothing else. */
#define ROUND_MIN_NS (10 * NS_PER_MS)

static bool read_seconds(const struct source *file, const struct toml_value *value, uint64_t *ns)
{
    struct number_text scratch;
    const char *text = source_number(file, value, &scratch);

    return text && (parse_duration(text, NS_PER_S, ns, file->fault->err) ||
                    source_blame(file, value->key, value->place));
}

static bool read_choice(const struct source *file, const struct toml_value *value,
                        const char *const names[], size_t count, size_t *index)
{
    return source_expect(file, value, TOML_STRING) &&
           (parse_choice(value->text, names, count, index, file->fault->err) ||
            source_blame(file, value->key, value->place));
}

static bool read_rebind(const struct source *file, const struct toml_value *value, enum rebind *out)
{
    static const char *const names[] = { "port", "address" };
    size_t index = 0;

    if (!value || (value->type == TOML_BOOLEAN && !value->boolean))
        return true;
    if (value->type != TOML_BOOLEAN && value->type != TOML_STRING)
        return source_refuse(file, value, "expected true, false or \"address\", found %s",
                             toml_type_name(value->type));
    if (value->type == TOML_STRING && !read_choice(file, value, names, ARRAY_LEN(names), &index))
        return false;
    *out = index ? REBIND_ADDRESS : REBIND_PORT;
    return true;
}

static bool read_step(const struct source *file, const struct toml_value *table,
                      uint64_t previous_ns, struct scenario_step *step)
{
    static const char *const keys[] = { "at", "netem", "netem_up", "netem_down", "rebind" };
    const struct toml_value *at = toml_get(table, "at");
    const struct toml_value *stray = toml_get(table, toml_get(table, "start") ? "start" : "repeat");

    if (stray)
        return source_refuse(file, stray,
                             "this is not a step's own (move it above the first [[step]])");
    if (!source_expect_table(file, table, keys, ARRAY_LEN(keys)))
        return false;
    if (!at)
        return source_refuse(file, table, "\"at\" is missing (such as at = \"10s\")");
    if (!read_seconds(file, at, &step->at_ns))
        return false;
    if (step->at_ns < previous_ns)
        return source_refuse(file, at,
                             "%gs is before the step above, at %gs (times count from the start)",
                             (double)step->at_ns / 1e9, (double)previous_ns / 1e9);
    return read_rebind(file, toml_get(table, "rebind"), &step->rebind) &&
           source_link_change(file, table, &step->link);
}

static bool read_repeat(const struct source *file, const struct toml_value *repeat,
                        uint64_t last_ns, uint64_t *round_ns)
{
    if (!repeat || (repeat->type == TOML_BOOLEAN && !repeat->boolean))
        return true;
    *round_ns = last_ns;
    if (repeat->type != TOML_BOOLEAN && !read_seconds(file, repeat, round_ns))
        return false;
    return *round_ns >= MAX(last_ns, ROUND_MIN_NS) ||
           source_refuse(file, repeat, "a round of %gs is too short (use %gs or more)",
                         (double)*round_ns / 1e9, (double)MAX(last_ns, ROUND_MIN_NS) / 1e9);
}

static const char *const top_keys[] = { "repeat", "start", "step" };

static bool read_scenario(const struct source *file, const struct toml_value *root,
                          struct scenario **out)
{
    static const char *const starts[] = { "route", "first-packet" };
    const struct toml_value *start = toml_get(root, "start");
    const struct toml_value *steps = toml_get(root, "step");
    struct scenario_step *step;
    uint64_t last_ns = 0;
    size_t start_index = 0;

    if (!source_expect_table(file, root, top_keys, ARRAY_LEN(top_keys)) ||
        (start && !read_choice(file, start, starts, ARRAY_LEN(starts), &start_index)) ||
        !source_expect_tables(file, steps, SCENARIO_STEPS_MAX))
        return false;
    if (!steps || steps->count == 0)
        return source_refuse(file, root, "there is no [[step]] (add one with at and netem)");
    *out = scenario_new(steps->count);
    if (!*out)
        return error_no_memory(file->fault->err);
    (*out)->awaits_packet = start_index != 0;
    step = (*out)->steps;
    TOML_EACH (table, steps) {
        if (!read_step(file, table, last_ns, step))
            return false;
        last_ns = step++->at_ns;
    }
    return read_repeat(file, toml_get(root, "repeat"), last_ns, &(*out)->repeat_ns);
}

bool scenario_is_meant(const struct toml_value *root)
{
    for (size_t i = 0; i < ARRAY_LEN(top_keys); i++)
        if (toml_get(root, top_keys[i]))
            return !toml_get(root, "server") && !toml_get(root, "route");
    return false;
}

struct scenario *scenario_read(const char *path, const struct toml_value *root, struct error *err)
{
    struct fault fault = { err };
    const struct source file = { SOURCE_FILE, path, &fault };
    struct scenario *scenario = NULL;

    if (read_scenario(&file, root, &scenario))
        return scenario;
    scenario_unref(scenario);
    return NULL;
}

struct scenario *scenario_load(const char *path, struct error *err)
{
    struct toml_value *root = toml_parse_file(path, err);
    struct scenario *scenario = root ? scenario_read(path, root, err) : NULL;

    toml_free(root);
    return scenario;
}
