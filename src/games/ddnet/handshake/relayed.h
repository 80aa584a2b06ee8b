/* Following a handshake that client and server make themselves, in any of the three dialects. */
#pragma once

#include "games/ddnet/state.h"

/* The server's CONNECTACCEPT, with a token and without. */
enum drop ddnet_relayed_see_offer(struct protocol_context *ctx, const uint8_t *data, size_t len);
enum drop ddnet_relayed_see_tokenless(struct protocol_context *ctx, const uint8_t *data,
                                      size_t len);
/* A 0.7 request or its answer. */
enum drop ddnet_relayed_see_sixup(struct protocol_context *ctx, enum direction direction,
                                  const uint8_t *data, size_t len);
/* Changes the dialect if this datagram shows that the server has replaced the connection. */
void ddnet_relayed_follow_takeover(struct protocol_context *ctx, enum direction direction,
                                   const uint8_t *data, size_t len);
