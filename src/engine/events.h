/*
 * Where events enter the engine. Each ends by settling its session, which may then be gone; so
 * these are for transports and for calls from the control thread, and never for the engine's
 * insides.
 */
#pragma once

#include "engine/session.h"

/* A client's datagram: finds or opens its session, or counts why not. */
void engine_receive_up(struct shard *shard, const struct peer *peer, const uint8_t *data,
                       size_t len, struct marks marks);
void engine_receive_down(struct session *session, const uint8_t *data, size_t len,
                         struct marks marks);
/* Opens a session, which this peer must not have, with an answer: one to a broadcast, say. */
void engine_receive_first_down(struct shard *shard, const struct peer *peer, const uint8_t *data,
                               size_t len, struct marks marks);
/* What the server said to the route's own socket. */
void engine_receive_answer(struct backend *backend, const uint8_t *data, size_t len);
/* As session_end(). */
void engine_end_session(struct session *session, enum ending ending, const char *detail);
/* The same, but what its link holds is dropped. */
void engine_discard_session(struct session *session, enum ending ending, const char *detail);

typedef void session_visit(struct session *session, void *arg);
/* Runs this on each live session that the selector picks, or on all for NULL. Returns how many. */
size_t engine_visit(struct shard *shard, const struct selector *selector, session_visit *visit,
                    void *arg);
