/* What keeps a session in user space, apart from its protocol's word on it. For the route's worker.
 */
#pragma once

#include "engine/session.h"

/* Whether a tap watches this session's datagrams, or for session 0 all of the route's. */
bool offload_is_tapped(const struct shard *shard, uint64_t session_id);
/* Why none of the route's new sessions will be handed over, or NULL if some may be. */
const char *offload_obstacle(struct shard *shard);
/* Whether nothing in the relay needs to see this session's datagrams. */
bool offload_allows(const struct session *session);
