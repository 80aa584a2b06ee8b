#include "model/scenario.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

void link_specs_warn(struct link_spec *const netem[DIRECTIONS], const char *route, size_t step)
{
    const char *said = "";

    for (size_t d = 0; d < DIRECTIONS; d++) {
        const char *warning = link_spec_warning(netem[d]);

        if (!warning || strcmp(warning, said) == 0)
            continue;
        said = warning;
        log_warn("a number in the link has no unit", FIELD_TEXT("meaning", warning),
                 FIELD_TEXT("route", route), step ? FIELD_COUNT("step", step) : FIELD_END);
    }
}

struct scenario *scenario_new(size_t count)
{
    struct scenario *scenario = calloc(1, sizeof *scenario + count * sizeof(struct scenario_step));

    if (scenario)
        scenario->count = count;
    return scenario_ref(scenario);
}

struct scenario *scenario_ref(struct scenario *scenario)
{
    if (scenario)
        scenario->refs++;
    return scenario;
}

void scenario_unref(struct scenario *scenario)
{
    if (!scenario || --scenario->refs > 0)
        return;
    for (size_t i = 0; i < scenario->count; i++) {
        link_spec_unref(scenario->steps[i].link.netem[UP]);
        link_spec_unref(scenario->steps[i].link.netem[DOWN]);
    }
    free(scenario);
}

static bool step_equal(const struct scenario_step *a, const struct scenario_step *b)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        if (a->link.changes[d] != b->link.changes[d] ||
            !link_spec_equal(a->link.netem[d], b->link.netem[d]))
            return false;
    return a->at_ns == b->at_ns && a->rebind == b->rebind;
}

bool scenario_equal(const struct scenario *a, const struct scenario *b)
{
    if (!a || !b || a->count != b->count || a->repeat_ns != b->repeat_ns ||
        a->awaits_packet != b->awaits_packet)
        return a == b;
    for (size_t i = 0; i < a->count; i++)
        if (!step_equal(&a->steps[i], &b->steps[i]))
            return false;
    return true;
}

void scenario_warn(const struct scenario *scenario, const char *route)
{
    for (size_t i = 0; scenario && i < scenario->count; i++)
        link_specs_warn(scenario->steps[i].link.netem, route, i + 1);
}
