#include "games/ddnet/listing/queries.h"

#include "games/ddnet/handshake/cookies.h"
#include "games/ddnet/state.h"

#include <assert.h>
#include <string.h>

enum { SMALL_REPLY_MAX = 200, REPLY_SOURCES_MAX = 4096, LEGACY_CLIENTS_MAX = 64 };
/* The server's echo of our token is one digit at least, and an asker's has eight at most. */
enum { TOKEN_GROWTH_MAX = 7 };

#define BYTES_PER_S(rate)                                                                          \
    {                                                                                              \
        2ULL * (rate), NS_PER_S / (rate)                                                           \
    }

/* A full server answers one query with up to four datagrams. */
static const struct reply_rule large_replies = { .per_source = { 16, NS_PER_S / 4 },
                                                 .max_sources = REPLY_SOURCES_MAX,
                                                 .total = BYTES_PER_S(REPLY_BYTES_PER_S) };
/* These amplify little, so the many players behind one router can all have theirs. */
static const struct reply_rule small_replies = { .per_source = { 256, NS_PER_S / 25 },
                                                 .max_sources = REPLY_SOURCES_MAX,
                                                 .source_bucket = 1,
                                                 .total = BYTES_PER_S(REPLY_BYTES_PER_S) };
/* Lists of players get half of the total, so that a flood leaves room for answers without them. */
static const struct reply_rule list_share = { .total = BYTES_PER_S(REPLY_BYTES_PER_S / 2),
                                              .total_bucket = 1 };

/* What a query holds as its token. */
struct asker {
    uint32_t token;
    bool with_clients;
    const struct ddnet_queries *sixup_source; /* NULL over 0.6. */
    struct ddnet_sixup_query sixup;
};

static_assert(sizeof(struct asker) <= QUERY_TOKEN_MAX, "an asker fits a query");

static struct ddnet_queries *queries_of(const struct protocol_context *ctx)
{
    return &ddnet_route_of(ctx)->queries;
}

static bool admits_sixup(const struct protocol_context *ctx)
{
    return ddnet_admits_sixup(ctx->route->spec);
}

/* Each port of a range leads to a server of its own, and there is one cache. */
static bool caches(const struct protocol_context *ctx)
{
    const struct route_spec *spec = ctx->route->spec;

    return (ddnet_route_of(ctx)->strict || ddnet_settings_of(spec)->registers ||
            ctx->route->answers_handshakes) &&
           ddnet_settings_of(spec)->query_cache && spec->port_count <= 1;
}

/* A 0.7 browser that holds a cookie would be ignored by the server. */
static bool caches_sixup(const struct protocol_context *ctx)
{
    return admits_sixup(ctx) &&
           (caches(ctx) || (ctx->route->answers_handshakes && ctx->route->spec->port_count <= 1));
}

static void write_question(struct protocol_context *ctx, struct writer *w, unsigned kind,
                           uint32_t stamp)
{
    (void)ctx;
    ddnet_info_query_write(w, (enum ddnet_info_form)kind, stamp);
}

static bool learn(struct reader data, struct query_part *learnt, struct writer *kept)
{
    struct ddnet_info_part part;
    struct ddnet_info info = { 0 };

    if (data.len > DDNET_DATAGRAM_MAX || !ddnet_info_part_read(&part, data) ||
        !ddnet_info_add(&info, &part))
        return false;
    *learnt = (struct query_part){ .kind = part.form,
                                   .stamp = (uint32_t)part.token,
                                   .index = part.index,
                                   .items = (unsigned)info.listed };
    if (part.form == DDNET_INFO_EXTENDED)
        learnt->of_all = (unsigned)info.client_count;
    else if (part.form == DDNET_INFO_LEGACY)
        learnt->of_all = (unsigned)MIN(info.client_count, LEGACY_CLIENTS_MAX);
    writer_bytes(kept, data.data, data.len);
    return true;
}

static void write_answer(struct writer *w, const struct query *query, struct reader kept)
{
    struct ddnet_info_part part;
    struct asker asker;

    memcpy(&asker, query->token, sizeof asker);
    if (!ddnet_info_part_read(&part, kept) ||
        (part.index > 0 && (asker.sixup_source || !asker.with_clients)))
        return;
    if (asker.sixup_source) {
        ddnet_sixup_info_write(w, &asker.sixup, &asker.sixup_source->sixup,
                               &asker.sixup_source->info, asker.with_clients);
        return;
    }
    part.token = (int32_t)asker.token;
    if (!asker.with_clients)
        part.clients.len = 0;
    ddnet_info_part_write(w, &part);
}

static void keep_asker(struct protocol_context *ctx, struct query *query, struct saved *saved)
{
    struct asker asker;

    memcpy(&asker, query->token, sizeof asker);
    SAVED_UNSIGNED(saved, 1, asker.token);
    SAVED_BOOL(saved, 2, asker.with_clients);
    if (saved_enter(saved, 3, asker.sixup_source)) {
        asker.sixup_source = queries_of(ctx);
        SAVED_UNSIGNED(saved, 1, asker.sixup.server_token);
        SAVED_UNSIGNED(saved, 2, asker.sixup.client_token);
        SAVED_INT32(saved, 3, asker.sixup.token);
        saved_leave(saved);
    }
    memcpy(query->token, &asker, sizeof asker);
    query->token_len = sizeof asker;
}

static const struct query_format format = {
    .header_max = TOKEN_GROWTH_MAX,
    .write_question = write_question,
    .learn = learn,
    .write_answer = write_answer,
    .keep_token = keep_asker,
};

bool ddnet_queries_open(struct protocol_context *ctx, size_t state_size)
{
    return query_cache_open(ctx, &format, state_size);
}

void ddnet_queries_follow_server(struct protocol_context *ctx)
{
    struct ddnet_queries *queries = queries_of(ctx);

    if (!addr_equal(&queries->cache.server, &ctx->route->server)) {
        queries->info_count = 0;
        ctx->route->knows_server_room = false;
        queries->sixup = (struct ddnet_sixup_info){ 0 };
    }
    query_cache_follow_server(ctx);
}

/* False, and no change, unless the copy holds a whole info. */
static bool read_copy(struct protocol_context *ctx)
{
    struct ddnet_queries *queries = queries_of(ctx);
    struct ddnet_info info = { 0 };
    struct ddnet_info_part part;
    struct reader kept;

    for (size_t i = 0; query_cache_datagram(ctx, DDNET_INFO_EXTENDED, i, &kept); i++)
        if (!ddnet_info_part_read(&part, kept) || !ddnet_info_add(&info, &part))
            return false;
    if (info.listed != (size_t)info.client_count)
        return false;
    queries->info = info;
    return true;
}

/* The vanilla form caps its counts, so only the extended one tells. */
static void note_room(struct protocol_route *route, struct reader data)
{
    struct ddnet_info_part part;
    struct ddnet_info info = { 0 };

    if (!ddnet_info_part_read(&part, data) || part.form != DDNET_INFO_EXTENDED || part.index > 0 ||
        !ddnet_info_add(&info, &part))
        return;
    route->knows_server_room = true;
    route->server_room = (uint32_t)(MAX(info.max_clients, info.client_count) - info.client_count);
}

bool ddnet_queries_answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_queries *queries = queries_of(ctx);
    unsigned kind;

    if (ddnet_sixup_info_learn(ctx, &queries->sixup, reader_of(data, len)))
        return true;
    note_room(ctx->route, reader_of(data, len));
    kind = query_cache_learn(ctx, data, len);
    if (kind == DDNET_INFO_EXTENDED && read_copy(ctx)) {
        queries->info_count++;
        if (admits_sixup(ctx))
            ddnet_sixup_info_check(ctx, &queries->sixup, &queries->info);
    }
    return kind != QUERY_KINDS_MAX;
}

bool ddnet_queries_may_reply(struct protocol_context *ctx, size_t len)
{
    return reply_limit_take(&queries_of(ctx)->cache.limit,
                            len <= SMALL_REPLY_MAX ? &small_replies : &large_replies,
                            &ctx->peer->addr.ip, len, ctx->now_ns);
}

static bool may_list_clients(struct protocol_context *ctx, size_t size)
{
    struct reply_limit *limit = &queries_of(ctx)->cache.limit;

    if (size <= SMALL_REPLY_MAX)
        return ddnet_queries_may_reply(ctx, size);
    for (size_t counted = 0; counted < size; counted += DDNET_DATAGRAM_MAX)
        if (!reply_limit_take_source(limit, &large_replies, &ctx->peer->addr.ip, ctx->now_ns))
            return false;
    return reply_limit_take_total(limit, &list_share, size, ctx->now_ns) &&
           reply_limit_take_total(limit, &large_replies, size, ctx->now_ns);
}

static size_t size_without_clients(const struct protocol_context *ctx, unsigned kind)
{
    struct ddnet_info_part part;
    struct reader first;

    if (!query_cache_datagram(ctx, kind, 0, &first) || !ddnet_info_part_read(&part, first))
        return SMALL_REPLY_MAX;
    return first.len - part.clients.len + TOKEN_GROWTH_MAX;
}

static enum drop hold(struct protocol_context *ctx, enum ddnet_info_form form, struct asker asker)
{
    struct reply_limit *limit = &queries_of(ctx)->cache.limit;
    struct query query = { .kind = form, .token_len = sizeof asker };

    asker.with_clients = may_list_clients(ctx, query_cache_answer_size(ctx, form));
    if (!asker.with_clients && !reply_limit_take(limit, &small_replies, &ctx->peer->addr.ip,
                                                 size_without_clients(ctx, form), ctx->now_ns))
        return DROP_REPLY_LIMIT;
    memcpy(query.token, &asker, sizeof asker);
    return query_cache_hold(ctx, &query);
}

/* A 0.7 browser begins as a player does, so players are given a cookie here too. */
static bool issues_token(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    uint32_t tokens[DIRECTIONS];

    if (!ddnet_sixup_control_read(reader_of(data, len), UP, DDNET_SIXUP_TOKEN, &tokens[UP],
                                  &tokens[DOWN]))
        return false;
    /* A server that speaks only 0.7 gives the cache nothing, and has to answer for itself. */
    if (!ddnet_queries_info(ctx)) {
        ddnet_queries_poll(ctx);
        return false;
    }
    return ddnet_cookie_issue(ctx, DDNET_SHAPE_SIXUP_REQUEST, data, len);
}

enum drop ddnet_queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_queries *queries = queries_of(ctx);
    struct asker asker = { 0 };
    enum ddnet_info_form form;

    if (caches(ctx) && ddnet_info_query_read(reader_of(data, len), &form, &asker.token))
        return hold(ctx, form, asker);
    if (!caches_sixup(ctx))
        return DROP_NONE;
    if (!ctx->session && issues_token(ctx, data, len))
        return DROP_ANSWERED;
    if (!ddnet_sixup_query_read(&asker.sixup, reader_of(data, len)))
        return DROP_NONE;
    if (!cookie_is_valid(&ctx->route->cookie_key, ctx->peer, asker.sixup.server_token,
                         ctx->now_ns)) {
        if (!queries->info_count)
            return DROP_NONE;
        /* The holder of a session has the server's token, but is not to reach a crowded server. */
        if (!ctx->session)
            return DROP_BAD_TOKEN;
    }
    if (ddnet_sixup_is_off(&queries->sixup)) {
        ddnet_queries_poll(ctx);
        return DROP_UNSUPPORTED;
    }
    asker.sixup_source = queries;
    return hold(ctx, DDNET_INFO_EXTENDED, asker);
}

void ddnet_queries_poll(struct protocol_context *ctx)
{
    query_cache_fetch(ctx, DDNET_INFO_EXTENDED);
}

const struct ddnet_info *ddnet_queries_info(const struct protocol_context *ctx)
{
    return queries_of(ctx)->info_count ? &queries_of(ctx)->info : NULL;
}

bool ddnet_queries_has_sixup(const struct protocol_context *ctx)
{
    const struct ddnet_sixup_info *sixup = &queries_of(ctx)->sixup;

    return admits_sixup(ctx) && sixup->known && !ddnet_sixup_is_off(sixup);
}

void ddnet_queries_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_queries *queries = queries_of(ctx);

    if (saved_enter(saved, 1, true)) {
        query_cache_keep(ctx, saved);
        saved_leave(saved);
    }
    SAVED_UNSIGNED(saved, 2, queries->info_count);
    if (saved_enter(saved, 3, true)) {
        ddnet_sixup_info_keep(&queries->sixup, saved);
        saved_leave(saved);
    }
    if (saved->restoring && !read_copy(ctx))
        queries->info_count = 0;
}
