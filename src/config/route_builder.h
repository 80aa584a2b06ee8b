/* Laying tables of settings over a route, and checking it. Private to src/config. */
#pragma once

#include "config/options.h"
#include "model/loops.h"

/* Refuses keys that do not belong, and applies the rest. A list replaces the one before it. */
bool route_builder_apply(struct route_builder *builder, const struct toml_value *table);

/* A route beside "main", from a [[route]] or from JSON, checked on its own. NULL on failure. */
struct route_spec *route_builder_further_route(const struct config *config,
                                               const struct source *source,
                                               const struct toml_value *table);

/* These set the error without a place, and return the key at fault, or NULL if all is well. */

const char *route_builder_check_route(const struct route_builder *builder, struct error *err);
/* The table's first key that is a game's, and that none of these routes has a use for. */
const char *route_builder_check_game_keys(const struct toml_value *table,
                                          struct route_spec *const routes[], size_t count,
                                          struct error *err);

/* A server that has a name is not known yet, and so leads nowhere. */
struct hop route_builder_hop(const struct route_spec *route);
