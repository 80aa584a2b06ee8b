#include "games/idtech3/flood.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* A joining client asks every 3 s. An address that is real may still be the flood's. */
static const struct rate holder_rate = { FLOOD_HOLDER_BURST, 3 * NS_PER_S };
/* For a client that ignores "echo": what the cache leaves of a server's one answer a second. */
static const struct rate unproven_rate = { 1, 5 * NS_PER_S };

bool flood_guard_init(struct flood_guard *guard, struct protocol_context *ctx)
{
    *guard = (struct flood_guard){ .holders = limiter_new(holder_rate, FLOOD_PASSES) };
    for (size_t i = 0; i < ARRAY_LEN(guard->key); i++)
        guard->key[i] = protocol_random(ctx);
    return guard->holders != NULL;
}

void flood_guard_fini(struct flood_guard *guard)
{
    limiter_free(guard->holders);
}

static uint32_t hash_of(const struct flood_guard *guard, const struct addr *client, uint64_t salt)
{
    uint8_t input[sizeof *client + sizeof salt];
    uint64_t hash;

    memcpy(input, client, sizeof *client);
    memcpy(input + sizeof *client, &salt, sizeof salt);
    crypto_shorthash((uint8_t *)&hash, input, sizeof input, (const uint8_t *)guard->key);
    return (uint32_t)hash;
}

static struct flood_guard_pass *pass_of(struct flood_guard *guard, const struct addr *client)
{
    return &guard->passes[hash_of(guard, client, NEVER) % FLOOD_PASSES];
}

static struct challenge cookie_of(const struct flood_guard *guard, const struct addr *client,
                                  uint64_t at_ns)
{
    struct challenge cookie;

    snprintf(cookie.text, sizeof cookie.text, "%08" PRIx32,
             hash_of(guard, client, at_ns / FLOOD_PASS_NS));
    return cookie;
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

/* Not protocol_log(), which would name the sender at hand, who may be anyone. */
static void log_change(const struct flood_guard *guard, const struct protocol_context *ctx)
{
    const char *route = ctx->route->spec->name;

    if (guard->active)
        log_warn("handshake flood: joining players must prove their address",
                 FIELD_COUNT("asked", guard->asked), FIELD_COUNT("answered", guard->answered),
                 FIELD_TEXT("route", route));
    else
        log_info("the handshake flood is over", FIELD_TEXT("route", route));
}

static void close_window(struct flood_guard *guard, const struct protocol_context *ctx)
{
    bool flooded =
        guard->asked >= FLOOD_MIN && ctx->now_ns - guard->window_end_ns < FLOOD_WINDOW_NS;
    bool was_active = guard->active;

    guard->bad_windows = flooded && starves_players(guard, ctx) ? guard->bad_windows + 1 : 0;
    guard->active = flooded && (was_active || guard->bad_windows >= FLOOD_BAD_WINDOWS);
    if (guard->active != was_active)
        log_change(guard, ctx);
    guard->window_end_ns = ctx->now_ns + FLOOD_WINDOW_NS;
    guard->asked = 0;
    guard->answered = 0;
}

/* It is shorter than the server's own answer would be, and a cap would only starve players. */
static void ask_for_cookie(const struct flood_guard *guard, struct protocol_context *ctx)
{
    uint8_t echo[32];
    struct writer w = writer_of(echo, sizeof echo);

    writer_printf(&w, OOB_MARKER "%s \"%s %s\"", oob_name(OOB_ECHO), oob_name(OOB_COOKIE),
                  cookie_of(guard, &ctx->peer->addr, ctx->now_ns).text);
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

    if (!oob_challenge(arguments, &given) ||
        (strcmp(given.text, cookie_of(guard, client, ctx->now_ns).text) != 0 &&
         strcmp(given.text, cookie_of(guard, client, ctx->now_ns - FLOOD_PASS_NS).text) != 0))
        return DROP_FILTERED;
    *pass_of(guard, client) = (struct flood_guard_pass){ *client, ctx->now_ns + FLOOD_PASS_NS };
    return DROP_ABSORBED;
}
