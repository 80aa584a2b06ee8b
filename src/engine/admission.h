/* Whether a datagram from someone who has no session gets them one. */
#pragma once

#include "engine/session.h"

/* Returns the new session, or counts the datagram as dropped and returns NULL. */
struct session *admission_admit(struct shard *shard, const struct peer *peer, const uint8_t *data,
                                size_t len);
