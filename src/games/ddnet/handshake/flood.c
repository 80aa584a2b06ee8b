#include "games/ddnet/handshake/flood.h"

#include "games/ddnet/state.h"

#define REVIEW_NS NS_PER_S

static const struct rate unfinished_rate = { DDNET_FLOOD_BURST, NS_PER_S / DDNET_FLOOD_PER_S };
static const struct rate allowance_rate = { 8, NS_PER_S / 20 };

static struct ddnet_flood *flood_of(const struct protocol_context *ctx)
{
    return &ddnet_route_of(ctx)->flood;
}

static enum ddnet_cookies mode_of(const struct protocol_context *ctx)
{
    return ddnet_settings_of(ctx->route->spec)->cookies;
}

/* Under `--protocol auto` the server may be another game's, whose clients a cookie would stop. */
static bool may_answer(const struct protocol_context *ctx)
{
    return mode_of(ctx) != DDNET_COOKIES_OFF &&
           (ddnet_route_of(ctx)->strict ||
            (flood_of(ctx)->knows_a_server &&
             addr_equal(&flood_of(ctx)->known_server, &ctx->route->server)));
}

static uint64_t cookies_sent(const struct protocol_route *route)
{
    return route->cookies_sent + route->kernel_handshakes;
}

/* These two do without protocol_log(), which would name the sender at hand, who may be anyone. */
static void begin(struct protocol_context *ctx)
{
    struct ddnet_flood *flood = flood_of(ctx);

    ctx->route->flooded = true;
    ctx->route->floods++;
    flood->began_ns = ctx->now_ns;
    flood->cookies_before = cookies_sent(ctx->route);
    log_warn("handshake flood: joining players must prove their address",
             FIELD_TEXT("route", ctx->route->spec->name));
}

static void end(struct protocol_context *ctx, const char *message)
{
    const struct ddnet_flood *flood = flood_of(ctx);

    ctx->route->flooded = false;
    log_info(message, FIELD_COUNT("seconds", (flood->felt_ns - flood->began_ns) / NS_PER_S),
             FIELD_COUNT("cookies", cookies_sent(ctx->route) - flood->cookies_before),
             FIELD_TEXT("route", ctx->route->spec->name));
}

static void decide(struct protocol_context *ctx)
{
    struct protocol_route *route = ctx->route;
    struct ddnet_flood *flood = flood_of(ctx);

    if (route->answers_handshakes)
        flood->cookies_out_until_ns = ctx->now_ns + 2 * COOKIE_LIFE_NS;
    if (route->flooded && !may_answer(ctx))
        end(ctx, "the handshake flood is no longer answered");
    route->answers_handshakes =
        may_answer(ctx) && (route->flooded || mode_of(ctx) == DDNET_COOKIES_ALWAYS);
    if (route->answers_handshakes)
        protocol_wake_route_by(ctx, MAX(flood->review_ns, ctx->now_ns));
}

void ddnet_flood_follow_spec(struct protocol_context *ctx)
{
    decide(ctx);
}

static void count_requests(struct protocol_context *ctx, uint64_t count)
{
    struct ddnet_flood *flood = flood_of(ctx);
    bool is_over_limit = !bucket_take(&flood->unfinished, unfinished_rate, count, ctx->now_ns);

    if (is_over_limit)
        flood->felt_ns = ctx->now_ns;
    if (ctx->route->flooded || mode_of(ctx) == DDNET_COOKIES_OFF)
        return;
    if (!may_answer(ctx)) {
        if (is_over_limit || mode_of(ctx) == DDNET_COOKIES_ALWAYS)
            ddnet_queries_poll(ctx);
    } else if (is_over_limit) {
        begin(ctx);
        decide(ctx);
    }
}

void ddnet_flood_wake(struct protocol_context *ctx)
{
    struct ddnet_flood *flood = flood_of(ctx);

    if (ctx->route->answers_handshakes && ctx->now_ns >= flood->review_ns) {
        uint64_t answered = ctx->route->kernel_handshakes - flood->kernel_handshakes;

        flood->review_ns = ctx->now_ns + REVIEW_NS;
        if (answered > 0)
            count_requests(ctx, MIN(answered, DDNET_FLOOD_BURST + 1));
        flood->kernel_handshakes += answered;
        if (ctx->route->flooded && ctx->now_ns - flood->felt_ns >= DDNET_FLOOD_CALM_NS)
            end(ctx, "the handshake flood is over");
    }
    decide(ctx);
}

void ddnet_flood_see_ddnet(struct protocol_context *ctx)
{
    flood_of(ctx)->knows_a_server = true;
    flood_of(ctx)->known_server = ctx->route->server;
    decide(ctx);
}

void ddnet_flood_see_request(struct protocol_context *ctx)
{
    count_requests(ctx, 1);
}

void ddnet_flood_see_join(struct protocol_context *ctx)
{
    bucket_give_back(&flood_of(ctx)->unfinished, unfinished_rate, 1);
}

bool ddnet_flood_has_cookies_out(const struct protocol_context *ctx)
{
    return ctx->route->answers_handshakes || ctx->now_ns < flood_of(ctx)->cookies_out_until_ns;
}

bool ddnet_flood_allows(struct protocol_context *ctx, enum ddnet_allowance kind)
{
    struct bucket *allowance = &flood_of(ctx)->allowances[kind];
    struct bucket copy = *allowance;

    /* The datagram that opens a session is judged again within it. */
    return !ctx->route->flooded ||
           bucket_take(ctx->session ? allowance : &copy, allowance_rate, 1, ctx->now_ns);
}

void ddnet_flood_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_flood *flood = flood_of(ctx);

    SAVED_BOOL(saved, 1, flood->knows_a_server);
    saved_addr(saved, 2, &flood->known_server);
    SAVED_UNSIGNED(saved, 3, flood->unfinished.full_at_ns);
    SAVED_UNSIGNED(saved, 4, flood->began_ns);
    SAVED_UNSIGNED(saved, 5, flood->felt_ns);
    SAVED_UNSIGNED(saved, 6, flood->cookies_before);
    SAVED_UNSIGNED(saved, 7, flood->kernel_handshakes);
    SAVED_UNSIGNED(saved, 8, flood->review_ns);
    SAVED_UNSIGNED(saved, 9, flood->cookies_out_until_ns);
    for (uint32_t kind = 0; kind < DDNET_ALLOWANCES; kind++)
        SAVED_UNSIGNED(saved, 10 + kind, flood->allowances[kind].full_at_ns);
}
