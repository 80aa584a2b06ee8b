/* One client's way from its first datagram to a slot on the server. These fill in the protocol. */
#pragma once

#include "games/protocol.h"

/* Until it has a slot, a session may be forged, and lives no longer than this in silence. */
enum { QUERY_TIMEOUT_MS = 10000, UNPROVEN_TIMEOUT_MS = 30000 };

/* How often a proven session sees whether its player has moved to another. */
#define QPORT_SLOT_REVIEW_NS (5 * NS_PER_S)

enum drop idtech3_datagram(struct protocol_context *ctx, enum direction direction,
                           const uint8_t *data, size_t len);
void idtech3_fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS]);
void idtech3_wake(struct protocol_context *ctx);
bool idtech3_obey(struct protocol_context *ctx, const struct order *order);
bool idtech3_after_end(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* For a crash too. */
void idtech3_keep(struct protocol_context *ctx, struct saved *saved);
void idtech3_resume(struct protocol_context *ctx, bool crashed);
void idtech3_close(struct protocol_context *ctx);
