/*
 * A 0.7 browser and a 0.7 player begin with the same request for a token. Answering it here keeps
 * browsers from the server, so a player then holds a token that the server does not know. The
 * server's own is fetched at the CONNECT, and takes its place in all that the player sends.
 */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "games/context.h"

/* Answers ctx->peer, if this is such a request. */
bool ddnet_sixup_token_issue(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* ddnet_datagram(), with the tokens exchanged. */
enum drop ddnet_sixup_token_datagram(struct protocol_context *ctx, enum direction direction,
                                     const uint8_t *data, size_t len);

/* A control message that carries its sender's token. A client's is padded. */
void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender);
/* False unless it is such a message, of this type. */
bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender);

enum { DDNET_SIXUP_TOKEN = 5, DDNET_SIXUP_REQUEST_BYTES = 520 };
