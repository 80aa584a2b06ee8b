/* What of a connection the kernel may forward, just as this protocol would. */
#pragma once

#include "games/ddnet/state.h"
#include "games/fast_path.h"

/* As `fast_path` in games/protocol.h. */
void ddnet_fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS]);
/* When the last packet of the connection went that way, through the kernel or through here. */
uint64_t ddnet_heard_ns(struct protocol_context *ctx, enum direction direction);
