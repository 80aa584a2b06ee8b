#include "games/idtech3/queries.h"

static const struct rate query_rate = { QUERY_BURST, NS_PER_S };
static const struct rate reply_rate = { REPLY_BYTES_BURST, NS_PER_S / REPLY_BYTES_PER_S };

bool queries_init(struct queries *queries, struct protocol_context *ctx)
{
    *queries = (struct queries){ .sources = limiter_new(query_rate, QUERY_SOURCES_MAX) };
    heartbeat_init(&queries->heartbeat, &queries->cache, ctx);
    return cache_init(&queries->cache, protocol_random(ctx)) && queries->sources;
}

void queries_fini(struct queries *queries)
{
    cache_fini(&queries->cache);
    limiter_free(queries->sources);
}

bool queries_rescue(struct queries *queries, struct protocol_context *ctx, enum oob_command command,
                    struct reader arguments)
{
    struct contact *master = heartbeat_find_master(&queries->heartbeat, ctx);
    struct challenge challenge;

    if (!master || command != OOB_GETINFO || !oob_challenge(arguments, &challenge) ||
        !contact_take_reserve(master, ctx->now_ns))
        return false;
    heartbeat_heard_master(&queries->heartbeat, ctx, master);
    return cache_answer_now(&queries->cache, ctx, QUERY_INFO, &challenge);
}

static enum drop answer(struct queries *queries, struct protocol_context *ctx, enum query_kind kind,
                        struct reader arguments, bool from_master)
{
    struct challenge challenge;

    if (!oob_challenge(arguments, &challenge))
        return DROP_MALFORMED;
    if (!from_master && !bucket_take(&queries->reply_bytes[kind], reply_rate,
                                     cache_answer_size(&queries->cache, kind), ctx->now_ns))
        return DROP_REPLY_LIMIT;
    return cache_query(&queries->cache, ctx, kind, &challenge);
}

enum drop queries_take(struct queries *queries, struct protocol_context *ctx,
                       enum oob_command command, struct reader arguments, bool forward)
{
    enum query_kind kind = command == OOB_GETINFO ? QUERY_INFO : QUERY_STATUS;
    struct contact *master = heartbeat_find_master(&queries->heartbeat, ctx);
    enum drop fate = DROP_NONE;

    if (master)
        heartbeat_heard_master(&queries->heartbeat, ctx, master);
    if (master ? !bucket_take(&master->queries, query_rate, 1, ctx->now_ns)
               : !limiter_take(queries->sources, &ctx->peer->addr.ip, ctx->now_ns))
        fate = DROP_QUERY_LIMIT;
    else if (!forward)
        fate = answer(queries, ctx, kind, arguments, master != NULL);
    if ((fate == DROP_QUERY_LIMIT || fate == DROP_REPLY_LIMIT) &&
        queries_rescue(queries, ctx, command, arguments))
        return DROP_ANSWERED;
    return fate;
}

bool queries_pass_answer(struct queries *queries, struct protocol_context *ctx,
                         enum oob_command command, size_t len)
{
    enum query_kind kind = command == OOB_INFO_RESPONSE ? QUERY_INFO : QUERY_STATUS;

    return heartbeat_find_master(&queries->heartbeat, ctx) ||
           bucket_take(&queries->reply_bytes[kind], reply_rate, len, ctx->now_ns);
}
