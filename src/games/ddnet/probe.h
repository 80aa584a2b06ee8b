/* Asking a route's server for its info, to learn whether it is up. */
#pragma once

#include "games/ddnet/state.h"

/* For the protocol table's `probe`, `route_wake` and `answer`. */
void ddnet_probe_start(struct protocol_context *ctx);
void ddnet_probe_wake(struct protocol_context *ctx);
void ddnet_probe_answer(struct protocol_context *ctx, const uint8_t *data, size_t len);
