/* Once a second, finds the sessions that cannot work any more, which retries would keep alive. */
#pragma once

#include "base/timers.h"

/* For a shard's `review` timer. */
void review_shard(struct timer *timer);
