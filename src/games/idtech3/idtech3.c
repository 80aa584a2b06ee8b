#include "games/idtech3/idtech3.h"

#include "games/idtech3/notice.h"
#include "games/idtech3/probe.h"
#include "games/idtech3/route.h"
#include "games/idtech3/screen.h"
#include "games/idtech3/session.h"

#include <string.h>

static struct heartbeat *heartbeat_of(const struct protocol_context *ctx)
{
    return &idtech3_route_of(ctx)->heartbeat;
}

static void route_close(struct protocol_context *ctx)
{
    struct idtech3_route *route = ctx->route->state;

    if (!route)
        return;
    qports_fini(&route->qports);
    flood_guard_fini(&route->flood_guard);
    reply_limit_fini(&route->notices);
    query_cache_close(ctx);
}

static bool route_open(struct protocol_context *ctx)
{
    if (!query_cache_open(ctx, &idtech3_query_format, sizeof(struct idtech3_route)))
        return false;
    if (!qports_init(&idtech3_route_of(ctx)->qports) ||
        !flood_guard_init(&idtech3_route_of(ctx)->flood_guard, ctx)) {
        route_close(ctx);
        return false;
    }
    idtech3_route_of(ctx)->strays.key = protocol_random(ctx);
    heartbeat_of(ctx)->review_ns = NEVER;
    heartbeat_update(heartbeat_of(ctx), ctx, true);
    return true;
}

static void route_changed(struct protocol_context *ctx)
{
    bool new_server = !addr_equal(&idtech3_route_of(ctx)->cache.server, &ctx->route->server);

    query_cache_follow_server(ctx);
    heartbeat_update(heartbeat_of(ctx), ctx, new_server);
}

static void route_stop(struct protocol_context *ctx)
{
    heartbeat_stop(heartbeat_of(ctx), ctx);
    query_cache_clear(ctx);
}

static void route_wake(struct protocol_context *ctx)
{
    query_cache_wake(ctx);
    heartbeat_wake(heartbeat_of(ctx), ctx);
}

static void route_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct idtech3_route *route = ctx->route->state;

    if (saved_enter(saved, 1, true)) {
        query_cache_keep(ctx, saved);
        saved_leave(saved);
    }
    SAVED_UNSIGNED(saved, 2, route->load.allowance.full_at_ns);
    SAVED_UNSIGNED(saved, 3, route->load.admits_until_ns);
    SAVED_UNSIGNED(saved, 4, route->load.busy_until_ns);
    SAVED_UNSIGNED(saved, 5, route->unanswered_before_probe);
    if (saved_enter(saved, 6, true)) {
        heartbeat_keep(&route->heartbeat, ctx, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 7, true)) {
        flood_guard_keep(&route->flood_guard, saved, ctx->now_ns);
        saved_leave(saved);
    }
    qports_keep_vacant(&route->qports, saved, 8, ctx->now_ns);
}

static bool answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    return query_cache_learn(ctx, data, len) == QUERY_INFO;
}

/* A player whose router has given them a new port is a newcomer with a qport slot. */
static enum drop admit_sequenced(struct protocol_context *ctx, const uint8_t *data, size_t len,
                                 uint16_t qport, const struct sanction *ban, enum trust *trust)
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
    if (qport_slot && !own)
        return DROP_SLOT_TAKEN;
    if (!own || !qport_slot->confirmed)
        return strays_check(&route->strays, &ctx->peer->addr, data, len, ctx->now_ns);
    *trust = TRUST_HANDSHAKE;
    return DROP_NONE;
}

static enum drop admit_banned(struct protocol_context *ctx, enum oob_command command,
                              const uint8_t *data, size_t len, const struct sanction *ban)
{
    /* A ban on a range that holds a master must not delist the server. */
    if (oob_is_query(command) && heartbeat_find_master(heartbeat_of(ctx), ctx))
        return queries_take(ctx, data, len, false);
    if (oob_is_handshake(command))
        notice_show(ctx, notice_of_ban(ban, ctx->unix_ms).text);
    return DROP_BANNED;
}

/* Any newcomer may be forged. The least trust lets no flood of them push out a handshake. */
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
        return admit_sequenced(ctx, data, len, qport, ban, trust);
    if (ban)
        fate = admit_banned(ctx, command, data, len, ban);
    else if (oob_is_query(command))
        fate = queries_take(ctx, data, len, !idtech3_settings_of(ctx->route->spec)->query_cache);
    else if (oob_is_handshake(command))
        fate = flood_guard_check(&route->flood_guard, ctx);
    else if (command == OOB_COOKIE)
        fate = flood_guard_take_cookie(&route->flood_guard, ctx, arguments);
    else if (command == OOB_PUNKBUSTER && fate == DROP_NONE)
        fate = strays_check(&route->strays, &ctx->peer->addr, data, len, ctx->now_ns);
    if (fate != DROP_NONE)
        idtech3_log_packet(ctx, UP, command, len, fate);
    return fate;
}

_Static_assert(IDTECH3_SCREEN_MASTERS_MAX == MASTERS_MAX * FAMILIES,
               "the screen knows each master");

static void screen(struct protocol_context *ctx, struct screen_policy *policy)
{
    const struct idtech3_settings *settings = idtech3_settings_of(ctx->route->spec);
    const struct heartbeat *heartbeat = heartbeat_of(ctx);

    policy->game = IDTECH3_SCREEN;
    policy->words[IDTECH3_SCREEN_FLAGS] = (settings->rcon_from.count ? IDTECH3_SCREEN_RCON : 0u) |
                                          (settings->punkbuster ? IDTECH3_SCREEN_PUNKBUSTER : 0u);
    for (size_t i = 0; i < heartbeat->master_count * FAMILIES; i++) {
        const struct addr *master = &heartbeat->masters[i / FAMILIES].contacts[i % FAMILIES].told;
        __u64 ip[2];

        memcpy(ip, &master->ip, sizeof ip);
        policy->words[IDTECH3_SCREEN_MASTERS + i] = screen_hash(0, ip, master->port);
    }
}

static void refuse(struct protocol_context *ctx, const uint8_t *data, size_t len,
                   const struct refusal *refusal)
{
    enum oob_command command = oob_command(data, len, NULL);

    idtech3_log_packet(ctx, UP, command, len, refusal->reason);
    if (refusal->reason == DROP_NOT_ALLOWED && !oob_is_handshake(command))
        return;
    if (!oob_is_handshake(command))
        queries_rescue(ctx, data, len);
    else if (refusal->reason == DROP_NOT_ALLOWED)
        notice_show(ctx, ctx->route->spec->access.deny_reason);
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
    info->protocol = idtech3_game.name;
}

const struct protocol idtech3_protocol = {
    .outlives_refusal = true,
    .quiet_sessions = true,
    .probe = &idtech3_probe,
    .keeps_probing = true,
    .route_open = route_open,
    .route_changed = route_changed,
    .route_stop = route_stop,
    .route_close = route_close,
    .route_wake = route_wake,
    .route_keep = route_keep,
    .probe_step = idtech3_probe_step,
    .probed = heartbeat_probed,
    .answer = answer,
    .resolved = heartbeat_resolved,
    .admit = admit,
    .screen = screen,
    .refuse = refuse,
    .datagram = idtech3_datagram,
    .fast_path = idtech3_fast_path,
    .wake = idtech3_wake,
    .obey = idtech3_obey,
    .after_end = idtech3_after_end,
    .describe = describe,
    .keep = idtech3_keep,
    .keep_for_crash = idtech3_keep,
    .resume = idtech3_resume,
    .close = idtech3_close,
};
