/* Hands each message to the parts that have a say in it: rcon, mutes, the hub, rules and names. */
#pragma once

#include "games/ddnet/state.h"

/* Has side effects, so a vital chunk comes here once, in its turn. False drops it. */
bool ddnet_dispatch(struct protocol_context *ctx, enum direction direction,
                    const struct ddnet_chunk *chunk, struct ddnet_edit *edit);
/* For a vital chunk that is ahead of its turn, and will be dispatched later. */
void ddnet_dispatch_ahead(struct protocol_context *ctx, enum direction direction,
                          const struct ddnet_chunk *chunk);
/* Whether ddnet_dispatch() might drop or rewrite this chunk. Changes nothing. */
bool ddnet_dispatch_would_change(struct protocol_context *ctx, enum direction direction,
                                 const struct ddnet_chunk *chunk);
