#include "games/idtech3/flood.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A joining client asks every 3 s. An address that is real may still be the flood's. */
static const struct rate holder_rate = { FLOOD_HOLDER_BURST, 3 * NS_PER_S };
/* For a client that ignores "echo": what the cache leaves of a server's one answer a second. */
static const struct rate unproven_rate = { 1, 5 * NS_PER_S };

bool flood_guard_init(struct flood_guard *guard, struct protocol_context *ctx)
{
    *guard = (struct flood_guard){ .key = ctx->route->cookie_key,
                                   .holders = limiter_new(holder_rate, FLOOD_PASSES) };
    return guard->holders != NULL;
}

void flood_guard_fini(struct flood_guard *guard)
{
    limiter_free(guard->holders);
}

/* The cookie of a time that never comes is a hash that no sender can aim at. */
static struct flood_guard_pass *pass_of(struct flood_guard *guard, const struct addr *client)
{
    return &guard->passes[cookie_make(&guard->key, &(struct peer){ *client }, NEVER / 2) %
                          FLOOD_PASSES];
}

/*
 * A server at its rate limit answers a few, unlike one that is down. None is answered when sessions
 * give way faster than the server's round trip.
 */
static bool starves_players(const struct flood_guard *guard, const struct protocol_context *ctx)
{
    return guard->server_challenges && guard->answered <= guard->asked / 2 &&
           (guard->answered > 0 || guard->asked > ctx->route->spec->max_sessions);
}

static void close_window(struct flood_guard *guard, const struct protocol_context *ctx)
{
    bool flooded =
        guard->asked >= FLOOD_MIN && ctx->now_ns - guard->window_end_ns < FLOOD_WINDOW_NS;
    bool was_active = guard->active;

    guard->bad_windows = flooded && starves_players(guard, ctx) ? guard->bad_windows + 1 : 0;
    guard->active = flooded && (was_active || guard->bad_windows >= FLOOD_BAD_WINDOWS);
    /* Not protocol_log(), which would name the sender at hand, who may be anyone. */
    if (guard->active && !was_active)
        log_warn("handshake flood: joining players must prove their address",
                 FIELD_COUNT("asked", guard->asked), FIELD_COUNT("answered", guard->answered),
                 FIELD_TEXT("route", ctx->route->spec->name));
    if (was_active && !guard->active)
        log_info("the handshake flood is over", FIELD_TEXT("route", ctx->route->spec->name));
    guard->window_end_ns = ctx->now_ns + FLOOD_WINDOW_NS;
    guard->asked = 0;
    guard->answered = 0;
}

/* It is shorter than the server's own answer would be, and a cap would only starve players. */
static void ask_for_cookie(const struct flood_guard *guard, struct protocol_context *ctx)
{
    uint8_t echo[32];
    struct writer w = writer_of(echo, sizeof echo);

    writer_printf(&w, OOB_MARKER "%s \"%s %08" PRIx32 "\"", oob_name(OOB_ECHO),
                  oob_name(OOB_COOKIE), cookie_make(&guard->key, ctx->peer, ctx->now_ns));
    protocol_send_public(ctx, ctx->peer, echo, w.len);
}

enum drop flood_guard_check(struct flood_guard *guard, struct protocol_context *ctx)
{
    const struct addr *client = &ctx->peer->addr;
    const struct flood_guard_pass *pass;

    if (ctx->now_ns >= guard->window_end_ns)
        close_window(guard, ctx);
    guard->asked++;
    if (!guard->active)
        return DROP_NONE;
    pass = pass_of(guard, client);
    if (ctx->now_ns < pass->until_ns && addr_equal(&pass->client, client))
        return limiter_take(guard->holders, &client->ip, ctx->now_ns) ? DROP_NONE : DROP_RATE_CAP;
    if (bucket_take(&guard->unproven, unproven_rate, 1, ctx->now_ns))
        return DROP_NONE;
    ask_for_cookie(guard, ctx);
    return DROP_RATE_CAP;
}

void flood_guard_note_reply(struct flood_guard *guard, enum oob_command command)
{
    guard->server_challenges |= command == OOB_CHALLENGE_RESPONSE;
    guard->answered += command == OOB_CHALLENGE_RESPONSE || command == OOB_CONNECT_RESPONSE ||
                       command == OOB_PRINT;
}

enum drop flood_guard_take_cookie(struct flood_guard *guard, struct protocol_context *ctx,
                                  struct reader arguments)
{
    const struct addr *client = &ctx->peer->addr;
    struct challenge given;

    if (!oob_challenge(arguments, &given) || strlen(given.text) != 8 ||
        strspn(given.text, "0123456789abcdef") != 8 ||
        !cookie_is_valid(&guard->key, ctx->peer, (uint32_t)strtoul(given.text, NULL, 16),
                         ctx->now_ns))
        return DROP_FILTERED;
    *pass_of(guard, client) = (struct flood_guard_pass){ *client, ctx->now_ns + COOKIE_LIFE_NS };
    return DROP_ABSORBED;
}

static bool keep_pass(struct flood_guard_pass *pass, struct saved *saved, bool present)
{
    if (!saved_enter(saved, 10, present))
        return false;
    saved_addr(saved, 1, &pass->client);
    SAVED_UNSIGNED(saved, 2, pass->until_ns);
    saved_leave(saved);
    return true;
}

void flood_guard_keep(struct flood_guard *guard, struct saved *saved, uint64_t now_ns)
{
    struct flood_guard_pass pass = { 0 };

    SAVED_UNSIGNED(saved, 1, guard->key.words[0]);
    SAVED_UNSIGNED(saved, 2, guard->key.words[1]);
    SAVED_BOOL(saved, 3, guard->active);
    SAVED_BOOL(saved, 4, guard->server_challenges);
    SAVED_UNSIGNED(saved, 5, guard->window_end_ns);
    SAVED_UNSIGNED(saved, 6, guard->asked);
    SAVED_UNSIGNED(saved, 7, guard->answered);
    SAVED_UNSIGNED(saved, 8, guard->bad_windows);
    SAVED_UNSIGNED(saved, 9, guard->unproven.full_at_ns);
    while (saved->restoring && keep_pass(&pass, saved, true))
        *pass_of(guard, &pass.client) = pass;
    for (size_t i = 0; !saved->restoring && i < FLOOD_PASSES; i++)
        keep_pass(&guard->passes[i], saved, guard->passes[i].until_ns > now_ns);
}
