/*
 * Telling when a server has given up a proven connection for one in another dialect. Its answer to
 * a handshake does not show that: DDNet 20.1 answers any 0.7 request, even one that it then
 * refuses.
 */
#pragma once

#include "games/ddnet/state.h"

/* The server has answered a foreign handshake with this datagram. */
void ddnet_takeover_see_answer(struct ddnet_player *player, const uint8_t *data, size_t len);
/* The dialect of the connection that the server has, as far as this datagram shows. */
enum ddnet_dialect ddnet_takeover_dialect(struct protocol_context *ctx, enum direction direction,
                                          const uint8_t *data, size_t len);
