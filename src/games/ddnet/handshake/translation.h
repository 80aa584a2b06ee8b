/*
 * A client keeps the first token that it is given. So where that was a cookie, the tokens are
 * exchanged in each datagram as it comes in, and all other parts see it as it is to leave.
 */
#pragma once

#include "games/ddnet/state.h"

/* The client holds `cookie`, and takes packets that carry `client_token`. */
void ddnet_translation_begin(struct ddnet_player *player, uint32_t cookie, uint32_t client_token);
void ddnet_translation_set_servers_token(struct ddnet_player *player, uint32_t token);
/* Whether a datagram has the token that the sender of a translated connection's packets puts in. */
bool ddnet_translation_fits(const struct ddnet_player *player, enum direction direction,
                            const uint8_t *data, size_t len);
/* ddnet_connection_datagram(), with the tokens exchanged if the connection needs that. */
enum drop ddnet_translate(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len);
