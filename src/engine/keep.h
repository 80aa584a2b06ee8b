/* Saving and restoring a shard and its sessions. The worker is parked. */
#pragma once

#include "base/saved.h"
#include "engine/session.h"

/* Its sockets and what the protocol needs at `route_open`. shard_open() restores these. */
void shard_keep_sockets(struct shard *shard, struct saved *saved);
/* All the rest, in the same record. After a failure the shard is fit only to be closed. */
void shard_keep(struct shard *shard, struct saved *saved);

/* The least from which a session can be taken up again. */
struct session_origin {
    struct peer peer;
    struct addr source;
    struct addr server;
    uint64_t id;
    enum trust trust;
    uint64_t answers; /* The datagrams that it has had from the server. */
};

/*
 * Opens it with no announcement and past all caps, and binds its source again. Call it in the order
 * of their ids, and then shard_resume(), which also ends one whose source was not to be had.
 * NULL if it does not fit the route, if its client has a session, or without memory.
 */
struct session *session_reopen(struct shard *shard, const struct session_origin *origin);
/* Holds each session against the deny list, bans and mutes. The rest get the protocol's `resume`.
 */
void shard_resume(struct shard *shard, bool crashed);
