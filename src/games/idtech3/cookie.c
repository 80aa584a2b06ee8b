#include "games/idtech3/cookie.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* A joining client asks every 3 s. An address that is real may still be the flood's. */
static const struct rate holder_rate = { GATE_HOLDER_BURST, 3 * NS_PER_S };
/* For a client that ignores "echo": what the cache leaves of a server's one answer a second. */
static const struct rate unproven_rate = { 1, 5 * NS_PER_S };

bool gate_init(struct gate *gate, struct protocol_context *ctx)
{
    *gate = (struct gate){ .holders = limiter_new(holder_rate, GATE_PASSES) };
    for (size_t i = 0; i < ARRAY_LEN(gate->key); i++)
        gate->key[i] = protocol_random(ctx);
    return gate->holders != NULL;
}

void gate_fini(struct gate *gate)
{
    limiter_free(gate->holders);
}

static uint32_t hash_of(const struct gate *gate, const struct addr *client, uint64_t salt)
{
    uint8_t input[sizeof *client + sizeof salt];
    uint64_t hash;

    memcpy(input, client, sizeof *client);
    memcpy(input + sizeof *client, &salt, sizeof salt);
    crypto_shorthash((uint8_t *)&hash, input, sizeof input, (const uint8_t *)gate->key);
    return (uint32_t)hash;
}

static struct gate_pass *pass_of(struct gate *gate, const struct addr *client)
{
    return &gate->passes[hash_of(gate, client, NEVER) % GATE_PASSES];
}

static struct challenge cookie_of(const struct gate *gate, const struct addr *client,
                                  uint64_t at_ns)
{
    struct challenge cookie;

    snprintf(cookie.text, sizeof cookie.text, "%08" PRIx32,
             hash_of(gate, client, at_ns / GATE_PASS_NS));
    return cookie;
}

/*
 * A server at its rate limit answers a few, unlike one that is down. None is answered when sessions
 * give way faster than the server's round trip.
 */
static bool starves_players(const struct gate *gate, const struct protocol_context *ctx)
{
    return gate->server_challenges && gate->answered <= gate->asked / 2 &&
           (gate->answered > 0 || gate->asked > ctx->route->spec->max_sessions);
}

/* Not protocol_log(), which would name the sender at hand, who may be anyone. */
static void log_change(const struct gate *gate, const struct protocol_context *ctx)
{
    const char *route = ctx->route->spec->name;

    if (gate->shut)
        log_warn("handshake flood: joining players must prove their address",
                 FIELD_COUNT("asked", gate->asked), FIELD_COUNT("answered", gate->answered),
                 FIELD_TEXT("route", route));
    else
        log_info("the handshake flood is over", FIELD_TEXT("route", route));
}

static void close_window(struct gate *gate, const struct protocol_context *ctx)
{
    bool flooded =
        gate->asked >= GATE_FLOOD_MIN && ctx->now_ns - gate->window_end_ns < GATE_WINDOW_NS;
    bool was_shut = gate->shut;

    gate->bad_windows = flooded && starves_players(gate, ctx) ? gate->bad_windows + 1 : 0;
    gate->shut = flooded && (was_shut || gate->bad_windows >= GATE_BAD_WINDOWS);
    if (gate->shut != was_shut)
        log_change(gate, ctx);
    gate->window_end_ns = ctx->now_ns + GATE_WINDOW_NS;
    gate->asked = 0;
    gate->answered = 0;
}

/* It is shorter than the server's own answer would be, and a cap would only starve players. */
static void ask_for_cookie(const struct gate *gate, struct protocol_context *ctx)
{
    uint8_t echo[32];
    struct writer w = writer_of(echo, sizeof echo);

    writer_printf(&w, OOB_MARKER "%s \"%s %s\"", oob_name(OOB_ECHO), oob_name(OOB_COOKIE),
                  cookie_of(gate, &ctx->peer->addr, ctx->now_ns).text);
    protocol_send_public(ctx, ctx->peer, echo, w.len);
}

enum drop gate_check(struct gate *gate, struct protocol_context *ctx)
{
    const struct addr *client = &ctx->peer->addr;
    const struct gate_pass *pass;

    if (ctx->now_ns >= gate->window_end_ns)
        close_window(gate, ctx);
    gate->asked++;
    if (!gate->shut)
        return DROP_NONE;
    pass = pass_of(gate, client);
    if (ctx->now_ns < pass->until_ns && addr_equal(&pass->client, client))
        return limiter_take(gate->holders, &client->ip, ctx->now_ns) ? DROP_NONE : DROP_RATE_CAP;
    if (bucket_take(&gate->unproven, unproven_rate, 1, ctx->now_ns))
        return DROP_NONE;
    ask_for_cookie(gate, ctx);
    return DROP_RATE_CAP;
}

void gate_note_reply(struct gate *gate, enum oob_command command)
{
    gate->server_challenges |= command == OOB_CHALLENGE_RESPONSE;
    gate->answered += command == OOB_CHALLENGE_RESPONSE || command == OOB_CONNECT_RESPONSE ||
                      command == OOB_PRINT;
}

enum drop gate_take_cookie(struct gate *gate, struct protocol_context *ctx, struct reader arguments)
{
    const struct addr *client = &ctx->peer->addr;
    struct challenge given;

    if (!oob_challenge(arguments, &given) ||
        (strcmp(given.text, cookie_of(gate, client, ctx->now_ns).text) != 0 &&
         strcmp(given.text, cookie_of(gate, client, ctx->now_ns - GATE_PASS_NS).text) != 0))
        return DROP_FILTERED;
    *pass_of(gate, client) = (struct gate_pass){ *client, ctx->now_ns + GATE_PASS_NS };
    return DROP_ABSORBED;
}
