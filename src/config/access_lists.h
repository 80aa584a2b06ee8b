/* Turning routes' allow, deny and exempt lists into sets, with each file read once for a config. */
#pragma once

#include "base/list_file.h"
#include "config/config.h"

/* For a list's lines. Its `arg` is the struct range_set to fill. Its errors quote nothing. */
extern const struct list_format range_list_format;

/*
 * Makes the sets that the route lacks, or takes them from the config's other routes. Returns NULL,
 * or else the key at fault, with an error that has no place.
 */
const char *access_lists_load(struct route_spec *route, const struct config *config,
                              struct error *err);
bool access_lists_have_files(const struct config *config);
/* Visits each file once, however many routes have it. */
void access_lists_visit(const struct config *config,
                        void (*visit)(const struct range_file *file, enum access_kind kind));
/* Of empty files, and of routes that serve nobody. */
void access_lists_warn(const struct config *config);
/* For a config that is kept after a reload has replaced it. Specs still in use keep their lists. */
void access_lists_release(struct config *config);

/*
 * A route that an API made follows the top level's files, `exempt` and `deny_reason` through a
 * reload, or it would keep a stale blocklist for good. It keeps those that its own table sets.
 */
void access_lists_note_own(struct route_spec *route, const struct toml_value *table);
bool access_lists_lag(const struct route_spec *route, const struct config *config);
/* A copy that has caught up. NULL without memory. */
struct route_spec *access_lists_follow(const struct route_spec *route, const struct config *config);
