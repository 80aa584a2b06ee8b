/* Opening a session, acting on its marks and its timer, and freeing it. */
#pragma once

#include "engine/session.h"

/* On failure, returns NULL and says why. */
struct session *lifecycle_open(struct shard *shard, const struct peer *peer, enum trust trust,
                               enum drop *why);
/*
 * For restoring one: a blank session, or NULL without memory. Once filled in it is adopted by its
 * shard, unannounced and past all caps, and then settled; or else it is abandoned, which frees it.
 */
struct session *lifecycle_new(struct shard *shard);
void lifecycle_adopt(struct session *session);
void lifecycle_abandon(struct session *session);
/*
 * The last step of each event: acts on an end, a new trust or new deadlines. What an ended
 * session's link holds still arrives, and then the session is gone.
 */
void lifecycle_settle(struct session *session);
/* In place of that: frees its place at once, dropping what its link holds. It must not be live. */
void lifecycle_discard(struct session *session);
/* Ends and discards one that gives way. No event may be under way for it. */
void lifecycle_evict(struct session *session);
