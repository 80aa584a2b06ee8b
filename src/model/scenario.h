/* A timeline of changes to a route's link. Immutable once built, so threads may share it. */
#pragma once

#include "model/traffic.h"
#include "netem/spec.h"

#include <stdatomic.h>

/* A change to either direction or both. Whoever holds it owns a reference to each spec. */
struct link_change {
    bool changes[DIRECTIONS];
    struct link_spec *netem[DIRECTIONS];
};

struct scenario_step {
    uint64_t at_ns;
    struct link_change link;
    bool rebind;
};

struct scenario {
    atomic_uint refs;
    uint64_t repeat_ns; /* The length of one round, or 0 to play it once. */
    size_t count;
    struct scenario_step steps[]; /* In order of time. */
};

/* Of `count` zeroed steps, with one reference. NULL without memory. */
struct scenario *scenario_new(size_t count);
/* These accept NULL. */
struct scenario *scenario_ref(struct scenario *scenario);
void scenario_unref(struct scenario *scenario);
bool scenario_equal(const struct scenario *a, const struct scenario *b);
