/* Whether a server is up. The one in use is asked through the cache, to spare its rate limit. */
#pragma once

#include "games/common/probe.h"
#include "games/context.h"

enum { PROBE_TRIES = 5 };

/* The first asks getinfo, the second getstatus. */
extern const struct probe_format idtech3_probe, idtech3_status_probe;

enum probe_result idtech3_probe_step(struct protocol_context *ctx, struct probe *probe);
