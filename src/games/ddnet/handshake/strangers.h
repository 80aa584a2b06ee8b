/* What becomes of datagrams that belong to no connection with a token, with a session or without.
 */
#pragma once

#include "games/ddnet/state.h"
#include "games/protocol.h"

/* For the protocol table's `admit` and `refuse`. */
enum drop ddnet_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                      const struct sanction *ban, enum trust *trust);
void ddnet_turn_away(struct protocol_context *ctx, const uint8_t *data, size_t len,
                     const struct refusal *refusal);

/* Anyone can forge a session's address, so its client's datagrams first get a newcomer's checks. */
enum drop ddnet_strangers_screen(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* A session's datagram that is part of no connection with a token. */
enum drop ddnet_strangers_see(struct protocol_context *ctx, enum direction direction,
                              enum ddnet_shape shape, const uint8_t *data, size_t len);
