#include "games/idtech3/cookie.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* A joining client asks every 3 s. An address that is real may still be the flood's. */
static const struct rate holder_rate = { COOKIES_HOLDER_BURST, 3 * NS_PER_S };
/* For a client that ignores "echo": what the cache leaves of a server's one answer a second. */
static const struct rate unproven_rate = { 1, 5 * NS_PER_S };

bool cookies_init(struct cookies *cookies, struct protocol_context *ctx)
{
    *cookies = (struct cookies){ .holders = limiter_new(holder_rate, COOKIES_PASSES) };
    for (size_t i = 0; i < ARRAY_LEN(cookies->key); i++)
        cookies->key[i] = protocol_random(ctx);
    return cookies->holders != NULL;
}

void cookies_fini(struct cookies *cookies)
{
    limiter_free(cookies->holders);
}

static uint32_t hash_of(const struct cookies *cookies, const struct addr *client, uint64_t salt)
{
    uint8_t input[sizeof *client + sizeof salt];
    uint64_t hash;

    memcpy(input, client, sizeof *client);
    memcpy(input + sizeof *client, &salt, sizeof salt);
    crypto_shorthash((uint8_t *)&hash, input, sizeof input, (const uint8_t *)cookies->key);
    return (uint32_t)hash;
}

static struct cookies_pass *pass_of(struct cookies *cookies, const struct addr *client)
{
    return &cookies->passes[hash_of(cookies, client, NEVER) % COOKIES_PASSES];
}

static struct challenge cookie_of(const struct cookies *cookies, const struct addr *client,
                                  uint64_t at_ns)
{
    struct challenge cookie;

    snprintf(cookie.text, sizeof cookie.text, "%08" PRIx32,
             hash_of(cookies, client, at_ns / COOKIES_PASS_NS));
    return cookie;
}

/*
 * A server at its rate limit answers a few, unlike one that is down. None is answered when sessions
 * give way faster than the server's round trip.
 */
static bool starves_players(const struct cookies *cookies, const struct protocol_context *ctx)
{
    return cookies->server_challenges && cookies->answered <= cookies->asked / 2 &&
           (cookies->answered > 0 || cookies->asked > ctx->route->spec->max_sessions);
}

/* Not protocol_log(), which would name the sender at hand, who may be anyone. */
static void log_change(const struct cookies *cookies, const struct protocol_context *ctx)
{
    const char *route = ctx->route->spec->name;

    if (cookies->shut)
        log_warn("handshake flood: joining players must prove their address",
                 FIELD_COUNT("asked", cookies->asked), FIELD_COUNT("answered", cookies->answered),
                 FIELD_TEXT("route", route));
    else
        log_info("the handshake flood is over", FIELD_TEXT("route", route));
}

static void close_window(struct cookies *cookies, const struct protocol_context *ctx)
{
    bool flooded = cookies->asked >= COOKIES_FLOOD_MIN &&
                   ctx->now_ns - cookies->window_end_ns < COOKIES_WINDOW_NS;
    bool was_shut = cookies->shut;

    cookies->bad_windows = flooded && starves_players(cookies, ctx) ? cookies->bad_windows + 1 : 0;
    cookies->shut = flooded && (was_shut || cookies->bad_windows >= COOKIES_BAD_WINDOWS);
    if (cookies->shut != was_shut)
        log_change(cookies, ctx);
    cookies->window_end_ns = ctx->now_ns + COOKIES_WINDOW_NS;
    cookies->asked = 0;
    cookies->answered = 0;
}

/* It is shorter than the server's own answer would be, and a cap would only starve players. */
static void ask_for_cookie(const struct cookies *cookies, struct protocol_context *ctx)
{
    uint8_t echo[32];
    struct writer w = writer_of(echo, sizeof echo);

    writer_printf(&w, OOB_MARKER "%s \"%s %s\"", oob_name(OOB_ECHO), oob_name(OOB_COOKIE),
                  cookie_of(cookies, &ctx->peer->addr, ctx->now_ns).text);
    protocol_send_public(ctx, ctx->peer, echo, w.len);
}

enum drop cookies_check(struct cookies *cookies, struct protocol_context *ctx)
{
    const struct addr *client = &ctx->peer->addr;
    const struct cookies_pass *pass;

    if (ctx->now_ns >= cookies->window_end_ns)
        close_window(cookies, ctx);
    cookies->asked++;
    if (!cookies->shut)
        return DROP_NONE;
    pass = pass_of(cookies, client);
    if (ctx->now_ns < pass->until_ns && addr_equal(&pass->client, client))
        return limiter_take(cookies->holders, &client->ip, ctx->now_ns) ? DROP_NONE : DROP_RATE_CAP;
    if (bucket_take(&cookies->unproven, unproven_rate, 1, ctx->now_ns))
        return DROP_NONE;
    ask_for_cookie(cookies, ctx);
    return DROP_RATE_CAP;
}

void cookies_note_reply(struct cookies *cookies, enum oob_command command)
{
    cookies->server_challenges |= command == OOB_CHALLENGE_RESPONSE;
    cookies->answered += command == OOB_CHALLENGE_RESPONSE || command == OOB_CONNECT_RESPONSE ||
                         command == OOB_PRINT;
}

enum drop cookies_take_cookie(struct cookies *cookies, struct protocol_context *ctx,
                              struct reader arguments)
{
    const struct addr *client = &ctx->peer->addr;
    struct challenge given;

    if (!oob_challenge(arguments, &given) ||
        (strcmp(given.text, cookie_of(cookies, client, ctx->now_ns).text) != 0 &&
         strcmp(given.text, cookie_of(cookies, client, ctx->now_ns - COOKIES_PASS_NS).text) != 0))
        return DROP_FILTERED;
    *pass_of(cookies, client) = (struct cookies_pass){ *client, ctx->now_ns + COOKIES_PASS_NS };
    return DROP_ABSORBED;
}
