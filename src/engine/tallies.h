/* The counts that a route keeps for each of its named links. They outlast a reload, by name. */
#pragma once

#include "engine/session.h"

/* NULL if no session has been on that link. */
struct link_tally *tallies_find(const struct shard *shard, const char *name);
/* Makes it if need be. NULL without memory. */
struct link_tally *tallies_take(struct shard *shard, const char *name);
/* `out` has the link's name, and is otherwise zeroed. */
void tallies_read(struct shard *shard, struct link_tally *out);
void tallies_free(struct shard *shard);
void tallies_keep(struct shard *shard, uint32_t number, struct saved *saved);

/* Where its datagrams count a second time, or NULL. */
static inline struct traffic *tallies_traffic(const struct session *session,
                                              enum direction direction)
{
    return session->links && session->links->named ? &session->links->named->traffic[direction]
                                                   : NULL;
}
