/*
 * A session's datagrams, from its handshake to its end. Anyone can forge a client's address, so an
 * open connection changes only with the token, or once the server has replaced it.
 */
#pragma once

#include "games/ddnet/state.h"

/* As the protocol table's `datagram`, for one that carries the token with which it is to leave. */
enum drop ddnet_connection_datagram(struct protocol_context *ctx, enum direction direction,
                                    const uint8_t *data, size_t len);

/* Ends a call for a session that has state: sends what waits, and sets the deadline. */
void ddnet_finish_call(struct protocol_context *ctx);
