/*
 * A session's life: which dialect it speaks, its handshake, and its end. Anyone can forge a
 * client's address, so an open connection changes only with the token, or once the server has
 * replaced it.
 */
#pragma once

#include "games/ddnet/state.h"

/* For the protocol table's `admit`, `datagram` and `close`. */
enum drop ddnet_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                      const struct sanction *ban, enum trust *trust);
enum drop ddnet_datagram(struct protocol_context *ctx, enum direction direction,
                         const uint8_t *data, size_t len);
void ddnet_close(struct protocol_context *ctx);

/* "ddnet", "ddnet-tokenless" or "ddnet-0.7" */
const char *ddnet_dialect_name(enum ddnet_dialect dialect);

/* Ends a call for a session that has state: sends what waits, and sets the deadline. */
void ddnet_finish_call(struct protocol_context *ctx);
