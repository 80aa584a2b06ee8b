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

/* Logs what the authors of these specs may have misread. `route` may be NULL, and `step` 0. */
void link_specs_warn(struct link_spec *const netem[DIRECTIONS], const char *route, size_t step);

/* What a client's router changes. With the address comes a new port. */
enum rebind { REBIND_NONE, REBIND_PORT, REBIND_ADDRESS };

struct scenario_step {
    uint64_t at_ns;
    struct link_change link;
    enum rebind rebind;
};

struct scenario {
    atomic_uint refs;
    uint64_t repeat_ns; /* The length of one round, or 0 to play it once. */
    bool awaits_packet; /* Its time counts from the route's first packet. */
    size_t count;
    struct scenario_step steps[]; /* In order of time. */
};

/* Of `count` zeroed steps, with one reference. NULL without memory. */
struct scenario *scenario_new(size_t count);
/* These accept NULL. */
struct scenario *scenario_ref(struct scenario *scenario);
void scenario_unref(struct scenario *scenario);
bool scenario_equal(const struct scenario *a, const struct scenario *b);
/* As link_specs_warn(), for each step. */
void scenario_warn(const struct scenario *scenario, const char *route);
