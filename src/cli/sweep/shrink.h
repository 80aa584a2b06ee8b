/* --shrink: the fewest lost packets that still break the program. */
#pragma once

#include "cli/sweep/trial.h"

#include <jansson.h>

/* Uses at most `max_runs` runs, prints what it found, and returns that for --json. */
json_t *shrink(struct runner *runner, const struct trial *failure, uint64_t max_runs);
