#include "games/idtech3/queries.h"

bool queries_rescue(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct heartbeat *heartbeat = &idtech3_route_of(ctx)->heartbeat;
    struct contact *master = heartbeat_find_master(heartbeat, ctx);
    struct query query = { 0 };

    if (!master || !idtech3_query_format.classify(ctx, reader_of(data, len), &query) ||
        query.kind != QUERY_INFO || !heartbeat_take_reserve(master, ctx->now_ns))
        return false;
    heartbeat_heard_master(heartbeat, ctx, master);
    return query_cache_send(ctx, ctx->peer, &query);
}

enum drop queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len, bool forward)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    struct reply_limit *limit = &route->cache.limit;
    struct contact *master = heartbeat_find_master(&route->heartbeat, ctx);
    struct query query = { 0 };
    bool well_formed = idtech3_query_format.classify(ctx, reader_of(data, len), &query);
    struct reply_rule rule = query_cache_rule(query.kind);
    enum drop fate;

    if (master)
        heartbeat_heard_master(&route->heartbeat, ctx, master);
    if (master ? !bucket_take(&master->queries, rule.per_source, 1, ctx->now_ns)
               : !reply_limit_take_source(limit, &rule, &ctx->peer->addr.ip, ctx->now_ns))
        fate = DROP_QUERY_LIMIT;
    else if (forward)
        return DROP_NONE;
    else if (!well_formed)
        return DROP_MALFORMED;
    else if (master || reply_limit_take_total(
                           limit, &rule, query_cache_answer_size(ctx, query.kind), ctx->now_ns))
        fate = query_cache_hold(ctx, &query);
    else
        fate = DROP_REPLY_LIMIT;
    if ((fate == DROP_QUERY_LIMIT || fate == DROP_REPLY_LIMIT) && queries_rescue(ctx, data, len))
        return DROP_ANSWERED;
    return fate;
}

bool queries_pass_answer(struct protocol_context *ctx, enum oob_command command, size_t len)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    struct reply_rule rule =
        query_cache_rule(command == OOB_INFO_RESPONSE ? QUERY_INFO : QUERY_STATUS);

    return heartbeat_find_master(&route->heartbeat, ctx) ||
           reply_limit_take_total(&route->cache.limit, &rule, len, ctx->now_ns);
}
