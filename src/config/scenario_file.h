/* Reads a scenario: a TOML timeline of [[step]] tables. */
#pragma once

#include "base/error.h"
#include "model/scenario.h"
#include "options/toml/value.h"

enum { SCENARIO_STEPS_MAX = 10000 };

/* Returns it with one reference. The error names file, line and column. */
struct scenario *scenario_load(const char *path, struct error *err);
/* The same for a file that is parsed already. */
struct scenario *scenario_read(const char *path, const struct toml_value *root, struct error *err);
/* Whether a file is a scenario, good or bad, and not a config. */
bool scenario_is_meant(const struct toml_value *root);
