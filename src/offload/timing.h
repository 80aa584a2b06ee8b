/* The pace at which user space keeps the kernel program in step. */
#pragma once

#include "base/common.h"

#define TEND_INTERVAL_NS (250 * NS_PER_MS)
/* How long the kernel goes on without a word from user space. */
#define LEASE_NS (3 * NS_PER_S)
/* The kernel program reads a clock that lags by up to a timer tick. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
