/*
 * Telling when a server has given up a proven connection for one in 0.7 or without a token. Its
 * answer to a handshake does not show that: DDNet 20.1 answers any 0.7 request, even one that it
 * then refuses.
 */
#pragma once

#include "games/ddnet/state.h"

/* The server has answered another handshake with this datagram. */
void ddnet_takeover_see_answer(struct ddnet_player *player, const uint8_t *data, size_t len);
/* Whether this datagram shows that the server has a new connection, and then in which dialect. */
bool ddnet_takeover_happened(struct protocol_context *ctx, enum direction direction,
                             const uint8_t *data, size_t len, enum ddnet_dialect *dialect);
/* Whether a client's datagram is for a 0.7 connection that does not count yet. It will come again.
 */
bool ddnet_takeover_is_early(const struct ddnet_player *player, const uint8_t *data, size_t len);
