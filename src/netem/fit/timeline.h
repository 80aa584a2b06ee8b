#pragma once

#include "netem/fit/fit.h"

/* A scenario that follows a ping log, coarsely enough to have at most `steps_max` steps. */
void fit_write_scenario(const struct line *line, size_t steps_max, FILE *out);
