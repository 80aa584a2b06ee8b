/* Which emulated links a session has: its route's, a named one, its own, or none at all. */
#pragma once

#include "engine/session.h"

/* These four fail only for lack of memory. What is queued keeps its time. */
bool links_follow_route(struct session *session);
/* For the link that its process asks for. Does nothing if it is on one, or there is no such. */
bool links_join(struct session *session, const char *name);
bool links_set_own(struct session *session, const struct link_change *change);
bool links_restore(struct session *session);

/* Frees a link that is clean and empty, so that it costs nothing any more. */
void links_tidy(struct session *session);
void links_free(struct session *session);

/* NULL unless it is on a named link. */
const char *links_name(const struct session *session);
/* NULL for a clean link, as it is until `after` has passed. */
const struct link_spec *links_in_force(const struct session *session, size_t direction);
/* NULL for a clean one. */
struct link *links_of(const struct session *session, size_t direction);
/* The next datagram that is due by then, now the caller's, or NULL. */
struct packet *links_take(struct session *session, enum direction direction, uint64_t now_ns);
/* NEVER if nothing is queued. */
uint64_t links_deadline(const struct session *session);
size_t links_queued(const struct session *session, enum direction direction);
void links_describe(const struct session *session, struct session_info *out);

/* As its text. A trace is restored only if `route` still has it, and otherwise as a clean link. */
void links_keep_spec(const struct route_spec *route, uint32_t number, struct link_spec **spec,
                     struct saved *saved);
/* After its shard's `netem` and tallies. */
void links_keep(struct session *session, struct saved *saved);
