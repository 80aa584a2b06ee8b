/* The [[route]] tables of a file, and how routes must fit together. Private to src/config. */
#pragma once

#include "options/source.h"

/* Adds each after those the config has, which has room for them, and gives the hub its portals. */
bool routes_read(struct config *config, const struct source *file, const struct toml_value *tables);

/* NULL on failure, for a name that no DDNet route has. */
const struct route_spec *routes_find_ddnet(const struct config *config, const struct source *file,
                                           const struct toml_value *name);
