/* One call into a protocol. What the protocol may call in turn is in context.c. */
#pragma once

#include "engine/observe.h"

struct call {
    struct protocol_context ctx;
    struct shard *shard;
    struct session *session;
    struct tap_datagram *judged; /* The datagram in hand, until the protocol replaces it. */
    const char *end_reason;
};

/* `peer` is the newcomer, or NULL. */
struct call call_for_shard(struct shard *shard, const struct peer *peer);
struct call call_for_session(struct session *session);
/* Sets the route's timer, and marks the session if the protocol has ended it. */
void call_finish(struct call *call);
/* A whole call for the route. Without a function it only acts on what the protocol has set. */
void call_route(struct shard *shard, void (*function)(struct protocol_context *ctx));
/* Returns whether it was obeyed. Marks the session to end after a kick, a ban or a stop. */
bool call_order(struct session *session, const struct order *order);
/* The player's, as the protocol describes it. */
enum level call_level(const struct session *session);
/* As protocol_ask_server(), but of any server. */
void call_ask_server(struct backend *backend, const uint8_t *data, size_t len);
/* As protocol_send_public(). */
void call_send_public(struct shard *shard, const struct peer *to, const uint8_t *data, size_t len);
