/* What carries a route and its connections over into another process: the hooks of those names. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/state.h"

void ddnet_route_keep(struct protocol_context *ctx, struct saved *saved);
void ddnet_keep(struct protocol_context *ctx, struct saved *saved);
void ddnet_keep_for_crash(struct protocol_context *ctx, struct saved *saved);
void ddnet_resume(struct protocol_context *ctx, bool crashed);

/* At the end of each call for a session: says so if ddnet_keep_for_crash() has anything new. */
void ddnet_note_changes(struct protocol_context *ctx);
