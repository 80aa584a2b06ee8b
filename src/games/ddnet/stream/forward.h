/* The way of a connection's packets through its two streams. */
#pragma once

#include "games/ddnet/state.h"

/* Forwards a datagram without reading all of it, if that is safe. Otherwise does nothing. */
bool ddnet_forward_skimmed(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* A packet with the connection's token, read in full or in part from these bytes. */
enum drop ddnet_forward(struct protocol_context *ctx, enum direction direction,
                        const struct ddnet_packet *packet, enum ddnet_reading reading,
                        const uint8_t *data, size_t len);
/* Whether what cannot be read must not pass: it might get round a mute, a rule or the numbering. */
bool ddnet_is_guarded(const struct protocol_context *ctx);

/* Sends what waits to be injected or resent. Returns when that will next be necessary. */
uint64_t ddnet_flush(struct protocol_context *ctx);
