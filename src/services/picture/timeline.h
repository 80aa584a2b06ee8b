/*
 * What became of each client's datagrams over time, in a fixed amount of memory: when the run
 * outgrows its slices, each two become one. The caller does the locking.
 */
#pragma once

#include "base/saved.h"
#include "model/tap.h"

#include <jansson.h>

/* Clients past this many share one more entry. */
enum { TIMELINE_CLIENTS_MAX = 32, TIMELINE_SLICES = 160 };

struct timeline;

/* NULL without memory. */
struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/* Takes a TAP_LINK report, at a time since the start. Allocates nothing. */
void timeline_add(struct timeline *timeline, const struct tap_report *report, uint64_t at_ns);
/* An object with `slice_s` and `clients`, as report.js describes them. */
json_t *timeline_json(const struct timeline *timeline);
void timeline_keep(struct timeline *timeline, struct saved *saved);
