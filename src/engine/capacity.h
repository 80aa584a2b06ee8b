/* A route's caps on sessions, and who gives way when it is full. */
#pragma once

#include "engine/session.h"

/* No more than this many may well be real players, whom no query is to displace. */
enum { FEW_HANDSHAKES = 8 };

bool capacity_init(struct shard *shard);
void capacity_fini(struct shard *shard);

/*
 * Files a session under its state and trust, as one that may give way, and under its source prefix.
 * Returns why it cannot stay, such as a prefix that has no room for it now that it counts.
 */
enum drop capacity_list(struct session *session);
void capacity_unlist(struct session *session);
/* After a reload: counts it under a new cap, over which those playing still stay. */
void capacity_recount(struct session *session);

/* Only proven sessions can fill it, since anyone can open others in its name. */
bool capacity_prefix_is_full(const struct shard *shard, const struct peer *peer);
/* If sessions that await their first answer fill the rest of it, the oldest; otherwise NULL. */
struct session *capacity_prefix_victim(const struct shard *shard, const struct peer *peer);
/* Who is to give way to this newcomer, or NULL. An ended session has a place but no socket. */
struct session *capacity_victim(struct shard *shard, enum trust newcomer, bool for_socket);
/* Whether the route and its server have room for a player who is to be sent, and counts them in. */
enum obstacle capacity_expect(struct shard *shard, const struct ip *client);
