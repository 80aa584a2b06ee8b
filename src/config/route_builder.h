/* A route in the making: tables of settings are laid over it. Private to src/config. */
#pragma once

#include "config/options.h"
#include "options/source.h"

struct route_builder {
    struct config *config; /* NULL for a further route, which sets nothing of the process. */
    struct route_spec *route;
    const struct source *source;
    uint16_t server_port_count; /* 0 until a server is set. */
};

/* Refuses keys that do not belong, and applies the rest. A list replaces the one before it. */
bool route_builder_apply(struct route_builder *builder, const struct toml_value *table);
bool route_builder_set(struct route_builder *builder, const struct option_type *type, void *field,
                       const struct toml_value *value);

/* A route beside "main", from a [[route]] or from JSON, checked on its own. NULL on failure. */
struct route_spec *route_builder_further_route(const struct config *config,
                                               const struct source *source,
                                               const struct toml_value *table);
/* Takes the protocol's own defaults for what neither the top level nor `table` (or NULL) set. */
bool route_builder_settle_defaults(struct route_builder *builder, const struct config *config,
                                   const struct toml_value *table);

/* These set the error without a place, and return the key at fault, or NULL if all is well. */

const char *route_builder_check_addresses(const struct route_builder *builder, struct error *err);
/* For a route of another protocol: the table's first key that only "idtech3" has a use for. */
const char *route_builder_check_no_idtech3(const struct toml_value *table, struct error *err);

/* Whether what `from` sends to its server certainly arrives at `to`. */
bool route_leads_to(const struct route_spec *from, const struct route_spec *to);
bool route_speaks_ddnet(const struct route_spec *route);
