/* A route to and from JSON, with the keys of a [[route]]. */
#pragma once

#include "config/config.h"

/* Settings that name a file are refused. On failure `field` is the key at fault, or empty. */
struct route_spec *config_route_from_json(const struct config *config, json_t *object,
                                          char field[CONFIG_FIELD_SIZE], struct error *err);
/* Without secrets; what is not set is null. */
json_t *config_route_to_json(const struct route_spec *spec);
