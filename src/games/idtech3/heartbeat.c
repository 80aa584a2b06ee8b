#include "games/idtech3/heartbeat.h"

#include "games/idtech3/route.h"

#include <stdio.h>
#include <string.h>

enum {
    /*
     * A master checks once, and nothing tells its query from a forged one. So for a moment after a
     * heartbeat nearly all are answered; the bound is on what a forger can reflect at the master.
     */
    MASTER_RESERVE = 16384,
    /* A round is up to this fraction early, so that servers that started together drift apart. */
    STAGGER_FRACTION = 50,
};

static void send_heartbeat(struct protocol_context *ctx, const struct addr *master, const char *tag)
{
    struct peer to = { .addr = *master, .local = ctx->route->listen };
    uint8_t heartbeat[64];
    struct writer w = writer_of(heartbeat, sizeof heartbeat);

    writer_printf(&w, OOB_MARKER "heartbeat %s\n", tag);
    protocol_send_public(ctx, &to, heartbeat, w.len);
    protocol_log(ctx, LOG_DEBUG, "heartbeat", FIELD_ADDR("master", master), FIELD_TEXT("tag", tag));
}

static struct master *master_told_at(struct heartbeat *heartbeat, const struct addr *addr)
{
    for (size_t i = 0; addr->port && i < heartbeat->master_count; i++)
        if (addr_equal(&heartbeat->masters[i].contacts[ip_family_index(&addr->ip)].told, addr))
            return &heartbeat->masters[i];
    return NULL;
}

/* A master lists the heartbeat's source, so only the listener can send it. [::] is dual stack. */
static bool listener_reaches(const struct protocol_context *ctx, const struct addr *addr)
{
    const struct addr *listen = &ctx->route->listen;

    return addr->port && (ip_family_index(&listen->ip) == ip_family_index(&addr->ip) ||
                          ip_covers(&listen->ip, &addr->ip));
}

static void tell(struct heartbeat *heartbeat, struct protocol_context *ctx, struct contact *contact,
                 const struct addr *addr)
{
    const struct master *twin = master_told_at(heartbeat, addr);

    /* Two names for one master: it gets one heartbeat, and one flatline. */
    if (twin && addr_equal(&twin->addrs.of[ip_family_index(&addr->ip)], addr))
        return;
    send_heartbeat(ctx, addr, game_profile(heartbeat->game)->heartbeat_tag);
    contact->told = *addr;
    ctx->route->screen_is_stale = true;
    contact->told_ns = ctx->now_ns;
    contact->checked = false;
    contact->reserve = MASTER_RESERVE;
}

static const struct addr *any_address(const struct master *master)
{
    for (size_t family = 0; family < FAMILIES; family++)
        if (master->addrs.of[family].port)
            return &master->addrs.of[family];
    return NULL;
}

static void pay_heartbeat(struct heartbeat *heartbeat, struct protocol_context *ctx,
                          struct master *master)
{
    bool unreachable = any_address(master) != NULL;

    if (!master->owed || master->resolving)
        return;
    master->owed = false;
    for (size_t family = 0; family < FAMILIES; family++) {
        master->contacts[family].told.port = 0;
        if (listener_reaches(ctx, &master->addrs.of[family])) {
            tell(heartbeat, ctx, &master->contacts[family], &master->addrs.of[family]);
            unreachable = false;
        }
    }
    if (unreachable && !master->unreachable)
        protocol_log(ctx, LOG_WARN, "a master has no address of the listener's family",
                     FIELD_TEXT("master", endpoint_text(&master->endpoint).text),
                     FIELD_ADDR("listen", &ctx->route->listen),
                     FIELD_TEXT("hint", "listen on [::] for both IPv4 and IPv6"));
    master->unreachable = unreachable;
}

static void send_flatline(const struct heartbeat *heartbeat, struct protocol_context *ctx,
                          struct master *master)
{
    const struct game_profile *profile = game_profile(heartbeat->game);

    for (size_t family = 0; family < FAMILIES; family++) {
        struct contact *contact = &master->contacts[family];

        for (unsigned i = 0; contact->told.port && i < profile->flatline_count; i++)
            send_heartbeat(ctx, &contact->told, profile->flatline_tag);
        *contact = (struct contact){ .queries = contact->queries };
    }
    master->owed = false;
}

static void withdraw(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    for (size_t i = 0; i < heartbeat->master_count; i++)
        send_flatline(heartbeat, ctx, &heartbeat->masters[i]);
    heartbeat->review_ns = NEVER;
}

void heartbeat_stop(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    withdraw(heartbeat, ctx);
    heartbeat->master_count = 0;
    heartbeat->round_ns = NEVER;
}

static void schedule_round(struct heartbeat *heartbeat, struct protocol_context *ctx, bool up)
{
    uint64_t interval_ns = heartbeat->interval_ns;

    if (!up)
        interval_ns = MIN(interval_ns, DOWN_ROUND_NS);
    heartbeat->round_ns =
        ctx->now_ns + interval_ns - protocol_random(ctx) % (interval_ns / STAGGER_FRACTION + 1);
    protocol_wake_route_by(ctx, heartbeat->round_ns);
}

void heartbeat_probed(struct protocol_context *ctx, enum probe_result result, bool news)
{
    static const char *const result_names[] = {
        [PROBE_ANSWERED] = "answered", [PROBE_BUSY] = "busy", [PROBE_SILENT] = "silent"
    };
    struct heartbeat *heartbeat = &idtech3_route_of(ctx)->heartbeat;
    bool up = result != PROBE_SILENT;
    bool announces = heartbeat->announces || news;
    char message[96];

    if (result != PROBE_OVERHEARD)
        protocol_log(ctx, LOG_DEBUG, "probe result", FIELD_ADDR("server", &ctx->route->server),
                     FIELD_TEXT("result", result_names[result]));
    heartbeat->announces = false;
    if (news) {
        snprintf(message, sizeof message, "ET server %s is %s", addr_text(&ctx->route->server).text,
                 up ? "up" : "down");
        protocol_log(ctx, up ? LOG_INFO : LOG_WARN, message);
    }
    if (announces)
        schedule_round(heartbeat, ctx, up);
    if (!up) {
        query_cache_clear(ctx);
        withdraw(heartbeat, ctx);
    } else if (announces && heartbeat->master_count) {
        for (size_t i = 0; i < heartbeat->master_count; i++) {
            heartbeat->masters[i].owed = true;
            pay_heartbeat(heartbeat, ctx, &heartbeat->masters[i]);
        }
        heartbeat->review_ns = MIN(heartbeat->review_ns, ctx->now_ns + CHECK_WINDOW_NS);
        protocol_wake_route_by(ctx, heartbeat->review_ns);
    }
}

static void start_round(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    heartbeat->round_ns = NEVER;
    heartbeat->announces = true;
    for (size_t i = 0; i < heartbeat->master_count; i++) {
        struct master *master = &heartbeat->masters[i];

        /* A look-up whose result was lost must not hold up the next round too. */
        if (master->endpoint.host[0] && (!master->resolving || master->owed))
            master->resolving = protocol_resolve(ctx, i, &master->endpoint);
    }
    ctx->route->wants_probe = true;
}

void heartbeat_resolved(struct protocol_context *ctx, size_t slot, const struct host_addrs *addrs)
{
    struct heartbeat *heartbeat = &idtech3_route_of(ctx)->heartbeat;
    struct master *master = slot < heartbeat->master_count ? &heartbeat->masters[slot] : NULL;

    if (!master || !master->resolving)
        return;
    if (addrs)
        master->addrs = *addrs;
    else if (!master->unresolved)
        protocol_log(ctx, LOG_WARN, "cannot resolve a master",
                     FIELD_TEXT("master", master->endpoint.host),
                     FIELD_ADDR("using", any_address(master)));
    master->resolving = false;
    master->unresolved = !addrs;
    pay_heartbeat(heartbeat, ctx, master);
}

/* Carries over the masters that stay, and says goodbye to the others. */
static bool follow_masters(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    const struct idtech3_settings *spec = idtech3_settings_of(ctx->route->spec);
    struct endpoint endpoints[MASTERS_MAX];
    size_t count = game_masters(spec, endpoints);
    struct master before[MASTERS_MAX];
    size_t before_count = heartbeat->master_count;
    bool same = count == before_count && spec->game == heartbeat->game;

    for (size_t i = 0; same && i < count; i++)
        same = endpoint_equal(&endpoints[i], &heartbeat->masters[i].endpoint);
    if (same)
        return false;
    memcpy(before, heartbeat->masters, sizeof before);
    heartbeat->master_count = count;
    for (size_t i = 0; i < count; i++) {
        heartbeat->masters[i] = (struct master){ .endpoint = endpoints[i] };
        if (!endpoints[i].host[0])
            heartbeat->masters[i].addrs.of[ip_family_index(&endpoints[i].addr.ip)] =
                endpoints[i].addr;
        for (size_t old = 0; spec->game == heartbeat->game && old < before_count; old++) {
            if (!endpoint_equal(&before[old].endpoint, &endpoints[i]))
                continue;
            heartbeat->masters[i] = before[old];
            heartbeat->masters[i].resolving = false;
            memset(before[old].contacts, 0, sizeof before[old].contacts);
        }
    }
    for (size_t old = 0; old < before_count; old++)
        send_flatline(heartbeat, ctx, &before[old]);
    heartbeat->game = spec->game;
    heartbeat->review_ns = NEVER;
    return true;
}

void heartbeat_update(struct heartbeat *heartbeat, struct protocol_context *ctx, bool new_server)
{
    uint64_t interval_ns = idtech3_settings_of(ctx->route->spec)->heartbeat_ns;

    if (follow_masters(heartbeat, ctx) || new_server || interval_ns != heartbeat->interval_ns)
        heartbeat->round_ns = ctx->now_ns;
    protocol_wake_route_by(ctx, heartbeat->round_ns);
    heartbeat->interval_ns = interval_ns;
}

struct contact *heartbeat_find_master(struct heartbeat *heartbeat,
                                      const struct protocol_context *ctx)
{
    struct master *master = master_told_at(heartbeat, &ctx->peer->addr);

    return master ? &master->contacts[ip_family_index(&ctx->peer->addr.ip)] : NULL;
}

void heartbeat_heard_master(struct heartbeat *heartbeat, struct protocol_context *ctx,
                            struct contact *contact)
{
    if (contact->checked || ctx->now_ns - contact->told_ns >= CHECK_WINDOW_NS)
        return;
    protocol_log(
        ctx, contact->has_checked ? LOG_DEBUG : LOG_INFO, "master checked the server",
        FIELD_TEXT("master",
                   endpoint_text(&master_told_at(heartbeat, &contact->told)->endpoint).text));
    contact->checked = true;
    contact->has_checked = true;
    heartbeat->review_ns = NEVER;
    heartbeat->warned = false;
}

bool heartbeat_take_reserve(struct contact *contact, uint64_t now_ns)
{
    if (contact->reserve == 0 || now_ns - contact->told_ns >= CHECK_WINDOW_NS)
        return false;
    contact->reserve--;
    return true;
}

static void warn_unchecked(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    heartbeat->review_ns = NEVER;
    for (size_t i = 0; i < heartbeat->master_count; i++)
        for (size_t family = 0; family < FAMILIES; family++)
            heartbeat->masters[i].contacts[family].has_checked = false;
    if (!heartbeat->warned)
        protocol_log(ctx, LOG_WARN, "no master has checked the server, so it may not be listed",
                     FIELD_COUNT("port", ctx->route->listen.port),
                     FIELD_TEXT("hint", "let UDP in to this port, and see that --game is right"));
    heartbeat->warned = true;
}

static void ask_again(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    heartbeat->restored = false;
    ctx->route->wants_probe |= heartbeat->announces;
    for (size_t i = 0; i < heartbeat->master_count; i++) {
        struct master *master = &heartbeat->masters[i];

        if (master->resolving)
            master->resolving = protocol_resolve(ctx, i, &master->endpoint);
    }
}

void heartbeat_wake(struct heartbeat *heartbeat, struct protocol_context *ctx)
{
    if (heartbeat->restored)
        ask_again(heartbeat, ctx);
    if (ctx->now_ns >= heartbeat->review_ns)
        warn_unchecked(heartbeat, ctx);
    if (ctx->now_ns >= heartbeat->round_ns)
        start_round(heartbeat, ctx);
    protocol_wake_route_by(ctx, MIN(heartbeat->round_ns, heartbeat->review_ns));
}

static void keep_master(struct master *master, struct saved *saved)
{
    saved_endpoint(saved, 1, &master->endpoint);
    SAVED_BOOL(saved, 2, master->resolving);
    SAVED_BOOL(saved, 3, master->unresolved);
    SAVED_BOOL(saved, 4, master->unreachable);
    SAVED_BOOL(saved, 5, master->owed);
    for (size_t family = 0; family < FAMILIES && saved_enter(saved, 6, true); family++) {
        struct contact *contact = &master->contacts[family];

        saved_addr(saved, 1, &master->addrs.of[family]);
        saved_addr(saved, 2, &contact->told);
        SAVED_UNSIGNED(saved, 3, contact->told_ns);
        SAVED_BOOL(saved, 4, contact->checked);
        SAVED_BOOL(saved, 5, contact->has_checked);
        SAVED_UP_TO(saved, 6, contact->reserve, MASTER_RESERVE);
        SAVED_UNSIGNED(saved, 7, contact->queries.full_at_ns);
        saved_leave(saved);
    }
}

void heartbeat_keep(struct heartbeat *heartbeat, struct protocol_context *ctx, struct saved *saved)
{
    SAVED_UP_TO(saved, 1, heartbeat->game, GAMES - 1);
    SAVED_UP_TO(saved, 2, heartbeat->interval_ns, INT64_MAX);
    SAVED_UNSIGNED(saved, 3, heartbeat->round_ns);
    SAVED_BOOL(saved, 4, heartbeat->announces);
    SAVED_UNSIGNED(saved, 5, heartbeat->review_ns);
    SAVED_BOOL(saved, 6, heartbeat->warned);
    SAVED_UP_TO(saved, 7, heartbeat->master_count, MASTERS_MAX);
    for (size_t i = 0; i < heartbeat->master_count && saved_enter(saved, 8, true); i++) {
        keep_master(&heartbeat->masters[i], saved);
        saved_leave(saved);
    }
    if (saved->restoring) {
        heartbeat->restored = true;
        protocol_wake_route_by(ctx, ctx->now_ns);
    }
}
