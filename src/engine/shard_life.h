/* What the control thread has a shard do, from its opening to its close. */
#pragma once

#include "engine/shard.h"

/*
 * Binds its sockets, or takes over those of `before` or `saved`, which may be NULL. The shard must
 * be zeroed but for its constants, `spec` and `seed`. shard_close() follows even on failure, which
 * keeps errno, and says why in `saved` if that is at fault.
 */
bool shard_open(struct shard *shard, const struct servers *servers, const struct shard *before,
                struct saved *saved, struct error *err);
/* It reads its first datagram after this. */
void shard_start(struct shard *shard);
/* Keeps the sessions that the new spec allows. The old spec may be freed afterwards. */
void shard_update(struct shard *shard, struct route_spec *spec, const struct servers *servers);
/* For every session that has no link of its own. NULL restores the spec's. */
void shard_set_link(struct shard *shard, const struct link_change *change);
/* The caller ends `out` with route_info_fini(). */
void shard_read(struct shard *shard, struct route_info *out);
/*
 * Says goodbye the first time, and gives the links a second. Returns when their next datagram is
 * due, or NEVER if they are done.
 */
uint64_t shard_stop(struct shard *shard);
/* Drops what the links still hold. Its counts are final afterwards. */
void shard_discard_sessions(struct shard *shard);
void shard_close(struct shard *shard);
