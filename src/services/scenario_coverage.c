#include "services/scenario_coverage.h"

#include "base/log.h"

#include <stdlib.h>

/* Steps count from 1 here, as in the log; 0 is the route's own link. */
struct coverage {
    uint64_t packets;
    size_t in_force[DIRECTIONS];
    bool settled[]; /* Met, or warned of. */
};

struct coverage *coverage_new(size_t step_count)
{
    struct coverage *coverage = calloc(1, sizeof *coverage + (1 + step_count) * sizeof(bool));

    if (coverage)
        coverage->settled[0] = true;
    return coverage;
}

void coverage_count(struct coverage *coverage, uint64_t packets)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        coverage->settled[coverage->in_force[d]] |= packets != coverage->packets;
    coverage->packets = packets;
}

/* One at the very end of a round, or with nothing in it, only marks the time. */
static bool is_marker(const struct scenario *scenario, const struct scenario_step *step)
{
    return (scenario->repeat_ns && step->at_ns == scenario->repeat_ns) ||
           (!step->link.changes[UP] && !step->link.changes[DOWN] && !step->rebind);
}

static void warn_unless_met(struct coverage *coverage, const struct route_spec *route, size_t step)
{
    const struct scenario *scenario = route->scenario;

    if (coverage->settled[step] || is_marker(scenario, &scenario->steps[step - 1]))
        return;
    coverage->settled[step] = true;
    log_warn("scenario step met no packet", FIELD_TEXT("route", route->name),
             FIELD_COUNT("step", step),
             FIELD_TEXT("hint", scenario->awaits_packet
                                    ? NULL
                                    : "start = \"first-packet\" waits for a slow program"));
}

static void warn_if_over(struct coverage *coverage, const struct route_spec *route, size_t step)
{
    /* In a scenario that repeats, a later round may yet meet it. */
    if (!route->scenario->repeat_ns && step != coverage->in_force[UP] &&
        step != coverage->in_force[DOWN])
        warn_unless_met(coverage, route, step);
}

void coverage_step(struct coverage *coverage, const struct route_spec *route, size_t index,
                   bool rebound)
{
    coverage->settled[index + 1] |= rebound;
    for (size_t d = 0; d < DIRECTIONS; d++) {
        size_t before = coverage->in_force[d];

        if (route->scenario->steps[index].link.changes[d])
            coverage->in_force[d] = index + 1;
        warn_if_over(coverage, route, before);
    }
    warn_if_over(coverage, route, index + 1);
}

void coverage_rewind(struct coverage *coverage)
{
    coverage->in_force[UP] = coverage->in_force[DOWN] = 0;
}

void coverage_end(struct coverage *coverage, const struct route_spec *route, size_t played)
{
    size_t count = route->scenario->count;

    for (size_t step = 1; step <= MIN(played, count); step++)
        warn_unless_met(coverage, route, step);
    if (played < count && !is_marker(route->scenario, &route->scenario->steps[played]))
        log_warn("scenario step met no packet", FIELD_TEXT("route", route->name),
                 FIELD_COUNT("step", played + 1),
                 FIELD_TEXT("hint", "the scenario ended before it"),
                 FIELD_COUNT("steps_left", count - played));
}

void coverage_keep(struct coverage *coverage, size_t step_count, struct saved *saved)
{
    SAVED_UNSIGNED(saved, 1, coverage->packets);
    SAVED_UP_TO(saved, 2, coverage->in_force[UP], step_count);
    SAVED_UP_TO(saved, 3, coverage->in_force[DOWN], step_count);
    for (size_t step = 1; step <= step_count; step++)
        SAVED_BOOL(saved, 4, coverage->settled[step]);
}
