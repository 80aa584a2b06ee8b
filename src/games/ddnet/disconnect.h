/* Ending a connection and turning a newcomer away, with a reason that the player sees. */
#pragma once

#include "games/ddnet/state.h"
#include "games/protocol.h"

void ddnet_send_close(struct protocol_context *ctx, enum direction direction, const char *reason);
/* Sends each side a CLOSE. Without one, the server would keep a ghost in the game. */
void ddnet_close_both(struct protocol_context *ctx, const char *reason);
/* For ORDER_KICK, ORDER_BAN and ORDER_STOP. */
void ddnet_dismiss(struct protocol_context *ctx, const struct order *order);
/* Dismisses the player and ends the session, with no command. `why` is as for protocol_end(). */
void ddnet_kick(struct protocol_context *ctx, const char *reason, const char *why);
/* A CLOSE can be lost, so a dismissed client that goes on talking is told again. */
void ddnet_dismiss_again(struct protocol_context *ctx, const uint8_t *data, size_t len);
/*
 * Tells the client to connect again, and the server nothing, which so keeps the tee. Returns false
 * if that has ended the session. Otherwise each of the client's packets calls for the second.
 */
bool ddnet_cut_off(struct protocol_context *ctx);
void ddnet_cut_off_again(struct protocol_context *ctx);

/* These answer ctx->peer's request to connect, within a rate limit: its address may be forged. */
void ddnet_refuse(struct protocol_context *ctx, const uint8_t *request, size_t len,
                  const struct refusal *refusal);
void ddnet_refuse_dialect(struct protocol_context *ctx, const uint8_t *request, size_t len);
/* For a newcomer who has echoed a cookie, and so listens only to packets with this token. */
void ddnet_refuse_proven(struct protocol_context *ctx, enum ddnet_dialect dialect, uint32_t token,
                         const struct refusal *refusal);
