/* Which of a route's servers is in use: the first that is up, unless it flaps. */
#pragma once

#include "engine/session.h"

/* After its health has changed from `was`. */
void failover_note_health(struct backend *backend, enum health was);
/* Tells the protocol and the log if another server is now the one to use. */
void failover_choose(struct shard *shard);
/* The one in use or, where no probe can tell, now and then an earlier one that was down. */
struct backend *failover_for_newcomer(struct shard *shard);
/* Whether it is up, but has not been for long enough. */
bool failover_holds_back(const struct backend *backend);
/* Whether its server has said nothing, to anyone, since its client last retried in vain. */
bool failover_is_owed(const struct session *session);
/* Whether the session is to end, so that its client can reach another server. */
bool failover_abandons(const struct session *session);
