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

/* Leaves *spec as it is if there is no value. */
static bool read_link(const struct source *file, const struct toml_value *value,
                      struct link_spec **spec)
{
    return !value ||
           (source_expect(file, value, TOML_STRING) &&
            (source_link(file, value->text, spec) || source_blame(file, value->key, value->place)));
}

/* A direction's own key wins over "netem". */
static bool read_links(const struct source *file, const struct toml_value *table,
                       struct link_change *link)
{
    const struct toml_value *both = toml_get(table, "netem");
    const struct toml_value *up = toml_get(table, "netem_up");
    const struct toml_value *down = toml_get(table, "netem_down");

    if (!read_link(file, both, &link->netem[UP]))
        return false;
    link->netem[DOWN] = link_spec_ref(link->netem[UP]);
    link->changes[UP] = both || up;
    link->changes[DOWN] = both || down;
    return read_link(file, up, &link->netem[UP]) && read_link(file, down, &link->netem[DOWN]);
}

static bool read_step(const struct source *file, const struct toml_value *table,
                      uint64_t previous_ns, struct scenario_step *step)
{
    static const char *const keys[] = { "at", "netem", "netem_up", "netem_down", "rebind" };
    const struct toml_value *at = toml_get(table, "at");
    const struct toml_value *rebind = toml_get(table, "rebind");

    if (toml_get(table, "repeat"))
        return source_refuse(file, toml_get(table, "repeat"),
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
    if (rebind && !source_expect(file, rebind, TOML_BOOLEAN))
        return false;
    step->rebind = rebind && rebind->boolean;
    return read_links(file, table, &step->link);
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

static bool read_scenario(const struct source *file, const struct toml_value *root,
                          struct scenario **out)
{
    static const char *const keys[] = { "repeat", "step" };
    const struct toml_value *steps = toml_get(root, "step");
    struct scenario_step *step;
    uint64_t last_ns = 0;

    if (!source_expect_table(file, root, keys, ARRAY_LEN(keys)) ||
        !source_expect_tables(file, steps, SCENARIO_STEPS_MAX))
        return false;
    if (!steps || steps->count == 0)
        return source_refuse(file, root, "there is no [[step]] (add one with at and netem)");
    *out = scenario_new(steps->count);
    if (!*out)
        return error_no_memory(file->fault->err);
    step = (*out)->steps;
    TOML_EACH (table, steps) {
        if (!read_step(file, table, last_ns, step))
            return false;
        last_ns = step++->at_ns;
    }
    return read_repeat(file, toml_get(root, "repeat"), last_ns, &(*out)->repeat_ns);
}

struct scenario *scenario_load(const char *path, struct error *err)
{
    struct fault fault = { err };
    const struct source file = { SOURCE_FILE, path, &fault };
    struct toml_value *root = toml_parse_file(path, err);
    struct scenario *scenario = NULL;
    bool ok = root && read_scenario(&file, root, &scenario);

    toml_free(root);
    if (ok)
        return scenario;
    scenario_unref(scenario);
    return NULL;
}
