/* Secret randomness from the kernel, and repeatable randomness from a seed. */
#pragma once

#include "base/common.h"

void random_bytes(void *out, size_t len);
uint64_t random_u64(void);

/* A well-mixed number that depends on these two alone. Not for secrets. */
uint64_t random_mix(uint64_t seed, uint64_t index);
/* The next number of the repeatable sequence that *state stands for. Not for secrets. */
uint64_t random_next(uint64_t *state);
