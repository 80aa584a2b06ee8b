/* Routes and configs as they start out. The rows say what each field holds and owns. */
#pragma once

#include "config/config.h"

/* All of these fail only without memory. */

/* The route "main" with this game's defaults and no server. */
struct route_spec *route_spec_new(const struct game *game);
/* A copy that is the caller's alone, to change before handing it on. */
struct route_spec *route_spec_copy(const struct route_spec *spec);
/* What a further route starts from: a copy less what is the top level's own. */
struct route_spec *route_spec_inherit(const struct route_spec *top);

/* Gives a zeroed config the defaults of its mode. */
bool defaults_fill(struct config *config);
/* Takes the route's game's defaults for what neither the top level nor `table` (or NULL) set. */
bool defaults_settle(struct route_spec *route, const struct config *config,
                     const struct toml_value *table);
