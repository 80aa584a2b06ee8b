/* Answers browsers from copies of the server's info, and keeps the newest one for the listing. */
#pragma once

#include "games/common/cookie.h"
#include "games/common/query_cache.h"
#include "games/ddnet/listing/sixup_info.h"

struct ddnet_queries {
    struct query_cache cache; /* First, as query_cache.h asks. */
    struct ddnet_info info;
    uint64_t info_count; /* How many whole ones have come from the server in use. */
    struct ddnet_sixup_info sixup;
};

/* Makes the route's state, which begins with struct ddnet_queries. query_cache_close() frees it. */
bool ddnet_queries_open(struct protocol_context *ctx, size_t state_size);
void ddnet_queries_follow_server(struct protocol_context *ctx);
void ddnet_queries_keep(struct protocol_context *ctx, struct saved *saved);
/* For the protocol's `answer`. query_cache_wake() is for its `route_wake`. */
bool ddnet_queries_answer(struct protocol_context *ctx, const uint8_t *data, size_t len);

/* Takes ctx->peer's datagram if it is a query that the cache answers. DROP_NONE if it is not. */
enum drop ddnet_queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* Whether a datagram of the server's may go to ctx->peer, whose address is not proven. */
bool ddnet_queries_may_reply(struct protocol_context *ctx, size_t len);

/* Asks for the info, whether or not queries are cached: three at once, then one in 2.5 s. */
void ddnet_queries_poll(struct protocol_context *ctx);
/* The last info that came with all of its clients, or NULL. */
const struct ddnet_info *ddnet_queries_info(const struct protocol_context *ctx);
/* Whether the route admits 0.7, and the server takes it. Polling finds that out. */
bool ddnet_queries_has_sixup(const struct protocol_context *ctx);
