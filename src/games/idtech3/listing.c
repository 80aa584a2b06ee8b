#include "games/idtech3/listing.h"

#include <stdio.h>
#include <string.h>

#define PROBE_STEP_NS (250 * NS_PER_MS)

enum {
    /*
     * A master checks once, and nothing tells its query from a forged one. So for a moment after a
     * heartbeat nearly all are answered; the bound is on what a forger can reflect at the master.
     */
    MASTER_RESERVE = 16384,
    /* A round is up to this fraction early, so that servers that started together drift apart. */
    STAGGER_FRACTION = 50,
};

static void add_master(struct listing *listing, const struct endpoint *endpoint)
{
    struct master *master = &listing->masters[listing->master_count++];

    *master = (struct master){ .endpoint = *endpoint };
    if (!endpoint->host[0])
        master->addr = endpoint->addr;
}

void listing_init(struct listing *listing, struct query_cache *cache,
                  const struct protocol_context *ctx)
{
    const struct idtech3_spec *spec = &ctx->route->spec->idtech3;
    struct endpoint endpoints[MASTERS_MAX];
    size_t count = game_masters(spec, endpoints);

    *listing = (struct listing){ .cache = cache,
                                 .game = spec->game,
                                 .interval_ns = spec->heartbeat_ns,
                                 .round_ns = ctx->now_ns,
                                 .review_ns = NEVER };
    for (size_t i = 0; i < count; i++)
        add_master(listing, &endpoints[i]);
}

static void send_heartbeat(struct protocol_context *ctx, const struct addr *master, const char *tag)
{
    struct peer to = { .addr = *master, .local = ctx->route->listen };
    uint8_t heartbeat[64];
    struct writer w = writer_of(heartbeat, sizeof heartbeat);

    writer_printf(&w, OOB_MARKER "heartbeat %s\n", tag);
    protocol_send_public(ctx, &to, heartbeat, w.len);
    protocol_log(ctx, LOG_DEBUG, "heartbeat", FIELD_ADDR("master", master), FIELD_TEXT("tag", tag));
}

static struct master *master_told_at(struct listing *listing, const struct addr *addr)
{
    for (size_t i = 0; i < listing->master_count; i++)
        if (listing->masters[i].told.port && addr_equal(&listing->masters[i].told, addr))
            return &listing->masters[i];
    return NULL;
}

static void pay_heartbeat(struct listing *listing, struct protocol_context *ctx,
                          struct master *master)
{
    struct master *twin;

    if (!master->owed || master->resolving)
        return;
    master->owed = false;
    master->told.port = 0;
    twin = master_told_at(listing, &master->addr);
    /* Two names for one master: it gets one heartbeat, and one flatline. */
    if (!master->addr.port || (twin && addr_equal(&twin->addr, &master->addr)))
        return;
    send_heartbeat(ctx, &master->addr, game_profile(listing->game)->heartbeat_tag);
    master->told = master->addr;
    master->told_ns = ctx->now_ns;
    master->checked = false;
    master->reserve = MASTER_RESERVE;
}

static void send_flatline(const struct listing *listing, struct protocol_context *ctx,
                          struct master *master)
{
    const struct game_profile *profile = game_profile(listing->game);

    for (unsigned i = 0; master->told.port && i < profile->flatline_count; i++)
        send_heartbeat(ctx, &master->told, profile->flatline_tag);
    master->told.port = 0;
    master->owed = false;
    master->has_checked = false;
    master->reserve = 0;
}

static void withdraw(struct listing *listing, struct protocol_context *ctx)
{
    for (size_t i = 0; i < listing->master_count; i++)
        send_flatline(listing, ctx, &listing->masters[i]);
    listing->review_ns = NEVER;
}

void listing_stop(struct listing *listing, struct protocol_context *ctx)
{
    withdraw(listing, ctx);
    listing->master_count = 0;
    listing->probing = false;
    listing->round_ns = NEVER;
}

static void schedule_round(struct listing *listing, struct protocol_context *ctx)
{
    uint64_t interval_ns = listing->interval_ns;

    if (listing->health == HEALTH_DOWN)
        interval_ns = MIN(interval_ns, DOWN_ROUND_NS);
    listing->round_ns =
        ctx->now_ns + interval_ns - protocol_random(ctx) % (interval_ns / STAGGER_FRACTION + 1);
}

static void conclude(struct listing *listing, struct protocol_context *ctx, enum health health)
{
    bool news = health != listing->health;
    bool announces = listing->announces || news;
    char message[96];

    listing->health = health;
    listing->probing = false;
    listing->announces = false;
    protocol_report_health(ctx, health == HEALTH_UP);
    if (news) {
        snprintf(message, sizeof message, "ET server %s is %s", addr_text(&ctx->route->server).text,
                 health_name(health));
        protocol_log(ctx, health == HEALTH_UP ? LOG_INFO : LOG_WARN, message);
    }
    if (announces)
        schedule_round(listing, ctx);
    if (health == HEALTH_DOWN) {
        cache_clear(listing->cache);
        withdraw(listing, ctx);
    } else if (announces && listing->master_count) {
        for (size_t i = 0; i < listing->master_count; i++) {
            listing->masters[i].owed = true;
            pay_heartbeat(listing, ctx, &listing->masters[i]);
        }
        listing->review_ns = MIN(listing->review_ns, ctx->now_ns + CHECK_WINDOW_NS);
    }
}

static void step_probe(struct listing *listing, struct protocol_context *ctx)
{
    if (listing->last_try) {
        bool busy = cache_covers_busy_server(listing->cache, QUERY_INFO, ctx->now_ns);

        if (busy)
            protocol_log(ctx, LOG_WARN,
                         "the server answers challenges but no probe: a flood may be spending its "
                         "rate limit");
        conclude(listing, ctx, busy ? HEALTH_UP : HEALTH_DOWN);
        return;
    }
    cache_fetch(listing->cache, ctx, QUERY_INFO);
    listing->last_try =
        listing->cache->copies[QUERY_INFO].unanswered - listing->first_try >= PROBE_TRIES;
    listing->probe_ns = ctx->now_ns + (listing->last_try ? CACHE_RETRY_NS : PROBE_STEP_NS);
}

void listing_probe(struct listing *listing, struct protocol_context *ctx)
{
    if (listing->probing)
        return;
    protocol_log(ctx, LOG_DEBUG, "probe", FIELD_ADDR("server", &ctx->route->server));
    /* Asking again would only spend the server's allowance. */
    if (cache_is_fresh(listing->cache, QUERY_INFO, ctx->now_ns)) {
        conclude(listing, ctx, HEALTH_UP);
        return;
    }
    listing->probing = true;
    listing->last_try = false;
    listing->first_try = listing->cache->copies[QUERY_INFO].unanswered;
    step_probe(listing, ctx);
}

void listing_heard_server(struct listing *listing, struct protocol_context *ctx)
{
    if (listing->probing || listing->health != HEALTH_UP)
        conclude(listing, ctx, HEALTH_UP);
}

static void start_round(struct listing *listing, struct protocol_context *ctx)
{
    listing->round_ns = NEVER;
    listing->announces = true;
    for (size_t i = 0; i < listing->master_count; i++) {
        struct master *master = &listing->masters[i];

        /* A look-up whose result was lost must not hold up the next round too. */
        if (master->endpoint.host[0] && (!master->resolving || master->owed))
            master->resolving = protocol_resolve(ctx, i, &master->endpoint);
    }
    listing_probe(listing, ctx);
}

void listing_resolved(struct listing *listing, struct protocol_context *ctx, size_t slot,
                      const struct addr *addr)
{
    struct master *master = slot < listing->master_count ? &listing->masters[slot] : NULL;

    if (!master || !master->resolving)
        return;
    if (addr)
        master->addr = (struct addr){ addr->ip, master->endpoint.addr.port };
    else if (!master->unresolved)
        protocol_log(ctx, LOG_WARN, "cannot resolve a master",
                     FIELD_TEXT("master", master->endpoint.host),
                     FIELD_ADDR("using", master->addr.port ? &master->addr : NULL));
    master->resolving = false;
    master->unresolved = !addr;
    pay_heartbeat(listing, ctx, master);
}

/* Carries over the masters that stay, and says goodbye to the others. */
static bool follow_masters(struct listing *listing, struct protocol_context *ctx)
{
    const struct idtech3_spec *spec = &ctx->route->spec->idtech3;
    struct endpoint endpoints[MASTERS_MAX];
    size_t count = game_masters(spec, endpoints);
    struct master before[MASTERS_MAX];
    size_t before_count = listing->master_count;
    bool same = count == before_count && spec->game == listing->game;

    for (size_t i = 0; same && i < count; i++)
        same = endpoint_equal(&endpoints[i], &listing->masters[i].endpoint);
    if (same)
        return false;
    memcpy(before, listing->masters, sizeof before);
    listing->master_count = 0;
    for (size_t i = 0; i < count; i++) {
        add_master(listing, &endpoints[i]);
        for (size_t old = 0; spec->game == listing->game && old < before_count; old++) {
            if (!before[old].told.port || !endpoint_equal(&before[old].endpoint, &endpoints[i]))
                continue;
            listing->masters[i] = before[old];
            listing->masters[i].resolving = false;
            before[old].told.port = 0;
        }
    }
    for (size_t old = 0; old < before_count; old++)
        send_flatline(listing, ctx, &before[old]);
    listing->game = spec->game;
    listing->review_ns = NEVER;
    return true;
}

void listing_update(struct listing *listing, struct protocol_context *ctx, bool new_server)
{
    uint64_t interval_ns = ctx->route->spec->idtech3.heartbeat_ns;

    if (follow_masters(listing, ctx) || new_server || interval_ns != listing->interval_ns)
        listing->round_ns = ctx->now_ns;
    listing->interval_ns = interval_ns;
    if (new_server) {
        listing->health = HEALTH_UNKNOWN;
        listing->probing = false;
    }
}

struct master *listing_find_master(struct listing *listing, const struct protocol_context *ctx)
{
    return master_told_at(listing, &ctx->peer->addr);
}

void listing_heard_master(struct listing *listing, struct protocol_context *ctx,
                          struct master *master)
{
    if (master->checked || ctx->now_ns - master->told_ns >= CHECK_WINDOW_NS)
        return;
    protocol_log(ctx, master->has_checked ? LOG_DEBUG : LOG_INFO, "master checked the server",
                 FIELD_TEXT("master", endpoint_text(&master->endpoint).text));
    master->checked = true;
    master->has_checked = true;
    listing->review_ns = NEVER;
    listing->warned = false;
}

bool master_take_reserve(struct master *master, uint64_t now_ns)
{
    if (master->reserve == 0 || now_ns - master->told_ns >= CHECK_WINDOW_NS)
        return false;
    master->reserve--;
    return true;
}

static void warn_unchecked(struct listing *listing, struct protocol_context *ctx)
{
    listing->review_ns = NEVER;
    for (size_t i = 0; i < listing->master_count; i++)
        listing->masters[i].has_checked = false;
    if (!listing->warned)
        protocol_log(ctx, LOG_WARN, "no master has checked the server, so it may not be listed",
                     FIELD_COUNT("port", ctx->route->listen.port),
                     FIELD_TEXT("hint", "let UDP in to this port, and see that --game is right"));
    listing->warned = true;
}

uint64_t listing_deadline(const struct listing *listing)
{
    uint64_t deadline_ns = MIN(listing->round_ns, listing->review_ns);

    return listing->probing ? MIN(deadline_ns, listing->probe_ns) : deadline_ns;
}

void listing_wake(struct listing *listing, struct protocol_context *ctx)
{
    if (ctx->now_ns >= listing->review_ns)
        warn_unchecked(listing, ctx);
    if (listing->probing && ctx->now_ns >= listing->probe_ns)
        step_probe(listing, ctx);
    if (ctx->now_ns >= listing->round_ns)
        start_round(listing, ctx);
}
