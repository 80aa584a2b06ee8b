/* What of a connection the kernel may forward, just as this protocol would. */
#pragma once

#include "games/ddnet/state.h"
#include "games/fast_path.h"

/* These two are as in games/protocol.h. */
const char *ddnet_fast_obstacle(struct protocol_context *ctx);
void ddnet_fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS]);
/* When the last packet of the connection went that way, through the kernel or through here. */
uint64_t ddnet_heard_ns(struct protocol_context *ctx, enum direction direction);
