/*
 * The proxies in front of a route: whom each of their sockets speaks for, and through which of them
 * each client is reached. This outlives sessions, since a header may come only once.
 */
#pragma once

#include "engine/shard.h"

/* How many clients are remembered beside those that have a session. */
enum { FRONTS_SPARE_MAX = 16384 };

struct fronts;

/* NULL for lack of memory. */
struct fronts *fronts_new(void);
/* For a route that takes another's place, on the same worker. */
struct fronts *fronts_ref(struct fronts *fronts);
/* Accepts NULL. */
void fronts_unref(struct fronts *fronts);
void fronts_keep(struct fronts *fronts, struct saved *saved);

/*
 * Hands a trusted sender's datagram to the engine as its client's, or counts why not. Returns the
 * client's session if that came through another socket before, and otherwise NULL.
 */
struct session *fronts_receive(struct fronts *fronts, struct shard *shard,
                               const struct peer *sender, const uint8_t *data, size_t len,
                               struct marks marks);
/* Where replies to this client go. NULL if that is forgotten, or the sender is trusted no more. */
const struct peer *fronts_sender_of(const struct fronts *fronts, const struct shard *shard,
                                    const struct peer *client);
