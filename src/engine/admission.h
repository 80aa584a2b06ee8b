/* Whether a datagram from someone who has no session gets them one, and whether they may stay. */
#pragma once

#include "engine/session.h"

/* Returns the new session, or counts the datagram as dropped and returns NULL. */
struct session *admission_admit(struct shard *shard, const struct peer *peer, const uint8_t *data,
                                size_t len);
/* Both mark a live session to end if its client would be turned away now. */
void admission_check_access(struct session *session);
void admission_check_ban(struct session *session);
