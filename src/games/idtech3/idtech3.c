#include "games/idtech3/idtech3.h"

#include "games/idtech3/notice.h"
#include "games/idtech3/session.h"

#include <stdlib.h>

static void route_close(struct protocol_context *ctx)
{
    struct idtech3_route *route = ctx->route->state;

    if (!route)
        return;
    queries_fini(&route->queries);
    qports_fini(&route->qports);
    flood_guard_fini(&route->flood_guard);
    limiter_free(route->notice_sources);
    free(route);
    ctx->route->state = NULL;
}

static bool route_open(struct protocol_context *ctx)
{
    struct idtech3_route *route = calloc(1, sizeof *route);
    bool ok;

    if (!route)
        return false;
    ctx->route->state = route;
    route->server = ctx->route->server;
    route->notice_sources = limiter_new(NOTICE_RATE, NOTICE_SOURCES_MAX);
    ok = queries_init(&route->queries, ctx);
    ok &= qports_init(&route->qports);
    ok &= flood_guard_init(&route->flood_guard, ctx);
    if (!ok || !route->notice_sources) {
        route_close(ctx);
        return false;
    }
    idtech3_reschedule(ctx);
    return true;
}

static struct queries *queries_of(const struct protocol_context *ctx)
{
    struct idtech3_route *route = ctx->route->state;

    return &route->queries;
}

static void route_changed(struct protocol_context *ctx)
{
    struct idtech3_route *route = ctx->route->state;
    bool new_server = !addr_equal(&route->server, &ctx->route->server);

    route->server = ctx->route->server;
    if (new_server)
        cache_clear(&route->queries.cache);
    heartbeat_update(&route->queries.heartbeat, ctx, new_server);
    idtech3_reschedule(ctx);
}

static void route_stop(struct protocol_context *ctx)
{
    heartbeat_stop(&queries_of(ctx)->heartbeat, ctx);
    cache_clear(&queries_of(ctx)->cache);
    idtech3_reschedule(ctx);
}

static void route_wake(struct protocol_context *ctx)
{
    cache_wake(&queries_of(ctx)->cache, ctx);
    heartbeat_wake(&queries_of(ctx)->heartbeat, ctx);
    idtech3_reschedule(ctx);
}

static void probe(struct protocol_context *ctx)
{
    heartbeat_probe(&queries_of(ctx)->heartbeat, ctx);
    idtech3_reschedule(ctx);
}

static void answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct queries *queries = queries_of(ctx);

    if (cache_learn(&queries->cache, ctx, data, len) == QUERY_INFO)
        heartbeat_heard_server(&queries->heartbeat, ctx);
    idtech3_reschedule(ctx);
}

static void resolved(struct protocol_context *ctx, size_t slot, const struct host_addrs *addrs)
{
    heartbeat_resolved(&queries_of(ctx)->heartbeat, ctx, slot, addrs);
    idtech3_reschedule(ctx);
}

/* A player whose router has given them a new port is a newcomer with a seat. */
static enum drop admit_sequenced(struct protocol_context *ctx, uint16_t qport,
                                 const struct sanction *ban, enum trust *trust)
{
    struct idtech3_route *route = ctx->route->state;
    struct qport_slot_key key = idtech3_qport_slot_key(ctx, qport);
    struct qport_slot *qport_slot = qports_find(&route->qports, &key, ctx->now_ns);
    bool own = qport_slot && ip_equal(&qport_slot->client.ip, &ctx->peer->addr.ip);

    if (ban && own) {
        qport_slot->dismissed_ns = MAX(qport_slot->dismissed_ns, qport_slot->heard_ns);
        notice_disconnect(ctx, &qport_slot->dismissed_ns);
    }
    if (ban)
        return DROP_BANNED;
    if (own && qport_slot->confirmed)
        *trust = TRUST_HANDSHAKE;
    return qport_slot && !own ? DROP_SLOT_TAKEN : DROP_NONE;
}

static enum drop admit_banned(struct protocol_context *ctx, enum oob_command command,
                              struct reader arguments, const struct sanction *ban)
{
    struct queries *queries = queries_of(ctx);

    /* A ban on a range that holds a master must not delist the server. */
    if (oob_is_query(command) && heartbeat_find_master(&queries->heartbeat, ctx))
        return queries_take(queries, ctx, command, arguments, false);
    if (oob_is_handshake(command))
        notice_show(ctx, notice_of_ban(ban, ctx->unix_ms).text);
    return DROP_BANNED;
}

/* Any newcomer may be forged. The least standing lets no flood of them push out a handshake. */
static enum drop admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                       const struct sanction *ban, enum trust *trust)
{
    struct idtech3_route *route = ctx->route->state;
    struct reader arguments = reader_of(data, 0);
    enum oob_command command = oob_command(data, len, &arguments);
    enum drop fate = idtech3_filter(ctx, command, len);
    uint16_t qport;

    *trust = oob_is_handshake(command) ? TRUST_HANDSHAKE : TRUST_QUERY;
    if (sequenced_qport(data, len, &qport))
        return admit_sequenced(ctx, qport, ban, trust);
    if (ban)
        fate = admit_banned(ctx, command, arguments, ban);
    else if (oob_is_query(command))
        fate = queries_take(&route->queries, ctx, command, arguments,
                            !ctx->route->spec->idtech3.query_cache);
    else if (oob_is_handshake(command))
        fate = flood_guard_check(&route->flood_guard, ctx);
    else if (command == OOB_COOKIE)
        fate = flood_guard_take_cookie(&route->flood_guard, ctx, arguments);
    if (fate != DROP_NONE)
        idtech3_log_packet(ctx, UP, command, len, fate);
    idtech3_reschedule(ctx);
    return fate;
}

static void refuse(struct protocol_context *ctx, const uint8_t *data, size_t len,
                   const struct refusal *refusal)
{
    struct reader arguments = reader_of(data, 0);
    enum oob_command command = oob_command(data, len, &arguments);

    idtech3_log_packet(ctx, UP, command, len, refusal->reason);
    if (!oob_is_handshake(command))
        queries_rescue(queries_of(ctx), ctx, command, arguments);
    else if (refusal->reason == DROP_BANNED)
        notice_show(ctx, notice_of_ban(refusal->ban, ctx->unix_ms).text);
    else if (refusal->reason == DROP_DRAINING)
        notice_show(ctx, "This server is closing and takes no new players.");
    else if (refusal->reason == DROP_IP_CAP)
        notice_show(ctx, "Too many players from your address are here already.");
    else
        notice_show(ctx, "Server is full.");
}

static void describe(const struct protocol_session *session, struct session_info *info)
{
    (void)session;
    info->protocol = protocol_names[PROTOCOL_IDTECH3];
}

const struct protocol idtech3_protocol = {
    .outlives_refusal = true,
    .quiet_sessions = true,
    .route_open = route_open,
    .route_changed = route_changed,
    .route_stop = route_stop,
    .route_close = route_close,
    .route_wake = route_wake,
    .probe = probe,
    .answer = answer,
    .resolved = resolved,
    .admit = admit,
    .refuse = refuse,
    .datagram = idtech3_datagram,
    .wake = idtech3_wake,
    .obey = idtech3_obey,
    .after_end = idtech3_after_end,
    .describe = describe,
    .close = idtech3_close,
};
