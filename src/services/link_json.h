/* Links as JSON, asked and measured. Each returns a new reference. */
#pragma once

#include "model/scenario.h"
#include "model/traffic.h"
#include "netem/spec.h"
#include "relay/route.h"

#include <jansson.h>

/* The spec's text and every key's value: chances as fractions, times in milliseconds. */
json_t *link_asked_json(const struct link_spec *spec);
/* Counts by fate, the share lost, and delay percentiles. */
json_t *link_measured_json(const struct traffic *traffic);
/* JSON's null for NULL. */
json_t *link_scenario_json(const struct scenario *scenario);
/* An array: each named link of the route, asked and measured. */
json_t *link_named_json(struct route *route);
