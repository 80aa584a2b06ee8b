/* Measured times, and their percentiles. */
#pragma once

#include "base/common.h"

/* Later ones are left out. */
enum { SAMPLES_MAX = 1 << 20 };

/* Starts out zeroed. */
struct samples {
    size_t count;
    uint64_t ns[SAMPLES_MAX];
};

void samples_add(struct samples *samples, uint64_t ns);
/* Prints the JSON members NAME_min_ns, NAME_median_ns and so on, and forgets the samples. */
void samples_print(struct samples *samples, const char *name);
