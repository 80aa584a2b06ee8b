/* Which steps of a scenario a packet has met. A test that misses one passes for no reason. */
#pragma once

#include "base/saved.h"
#include "model/route_spec.h"

struct coverage;

/* For the caller to free(). NULL without memory. */
struct coverage *coverage_new(size_t step_count);
/* Takes the route's packets so far: any new ones have met the steps in force. */
void coverage_count(struct coverage *coverage, uint64_t packets);
/* A step takes effect. `rebound` says that it has found a session to rebind. */
void coverage_step(struct coverage *coverage, const struct route_spec *route, size_t index,
                   bool rebound);
/* The route's own link is back. */
void coverage_rewind(struct coverage *coverage);
/* Warns of the steps that it has not warned of yet. `played` is how many took effect. */
void coverage_end(struct coverage *coverage, const struct route_spec *route, size_t played);
void coverage_keep(struct coverage *coverage, size_t step_count, struct saved *saved);
