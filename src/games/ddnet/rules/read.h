/* The [[rule]] tables of a file. Private to src/config. */
#pragma once

#include "options/source.h"

enum { RULES_MAX = 1024, PATTERN_MAX_BYTES = 4096 };

/* Once the routes are there: gives the one set of rules to each, and to the defaults. */
bool rules_read(struct config *config, const struct source *file, const struct toml_value *tables);
