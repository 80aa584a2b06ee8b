/* Reads a scenario: a TOML timeline of [[step]] tables. */
#pragma once

#include "base/error.h"
#include "model/scenario.h"

enum { SCENARIO_STEPS_MAX = 10000 };

/* Returns it with one reference. The error names file, line and column. */
struct scenario *scenario_load(const char *path, struct error *err);
