/* The [[route]] tables of a file, and how routes must fit together. Private to src/config. */
#pragma once

#include "config/config.h"

/* Adds each after those the config has, which has room for them. */
bool routes_read(struct config *config, const struct source *file, const struct toml_value *tables);
