/* Making, restarting and freeing what is kept for a session. */
#pragma once

#include "games/ddnet/state.h"

/* "ddnet", "ddnet-tokenless" or "ddnet-0.7" */
const char *ddnet_dialect_name(enum ddnet_dialect dialect);
void ddnet_log_dialect(struct protocol_context *ctx, enum ddnet_dialect dialect);

/* Trust never falls, or one forged query could get a player evicted. */
void ddnet_raise_trust(struct protocol_session *session, enum trust trust);

/* Becomes the session's state. NULL without memory. */
struct ddnet_player *ddnet_player_new(struct protocol_context *ctx, enum ddnet_dialect dialect);
/* Forgets all that a server forgets when a client rejoins. The name stays the player's. */
void ddnet_player_restart(struct ddnet_player *player, enum ddnet_dialect dialect);
/* The handshake is done. */
void ddnet_player_go_online(struct protocol_context *ctx);
/* As protocol_end(). The player's id is free at once. */
void ddnet_player_end(struct protocol_context *ctx, const char *why);
/* For the protocol table's `close`. */
void ddnet_close(struct protocol_context *ctx);
