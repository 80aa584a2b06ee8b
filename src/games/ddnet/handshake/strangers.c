#include "games/ddnet/handshake/strangers.h"

#include "games/ddnet/disconnect.h"
#include "games/ddnet/handshake/cookies.h"
#include "games/ddnet/handshake/relayed.h"
#include "games/ddnet/listing/challenge.h"
#include "games/ddnet/player.h"

/* A server sends something on each of its connections every second. */
#define TOKENLESS_SILENCE_NS (3 * NS_PER_S)

static bool is_sixup(enum ddnet_shape shape)
{
    return shape == DDNET_SHAPE_SIXUP_REQUEST || shape == DDNET_SHAPE_SIXUP_CONNLESS;
}

/* What becomes of a client's datagram that belongs to no connection with a token. */
static enum drop judge_stranger(struct protocol_context *ctx, enum ddnet_shape shape,
                                const uint8_t *data, size_t len)
{
    if (!ddnet_route_of(ctx)->strict || shape == DDNET_SHAPE_CONNLESS ||
        shape == DDNET_SHAPE_CONNECT || (is_sixup(shape) && ddnet_admits_sixup(ctx->route->spec)))
        return DROP_NONE;
    if (!ddnet_asks_to_connect(shape))
        return DROP_FILTERED;
    ddnet_refuse_dialect(ctx, data, len);
    return DROP_UNSUPPORTED;
}

static enum trust trust_for(enum ddnet_shape shape, const uint8_t *data, size_t len)
{
    uint32_t tokens[DIRECTIONS];

    if (shape == DDNET_SHAPE_SIXUP_REQUEST && ddnet_sixup_opening_read(data, len, UP, tokens))
        return TRUST_HANDSHAKE;
    /* A 0.7 browser asks for a token just as a player does. */
    if (shape == DDNET_SHAPE_CONNLESS || is_sixup(shape))
        return TRUST_QUERY;
    return shape == DDNET_SHAPE_CONNECT ? TRUST_HANDSHAKE : TRUST_UNKNOWN;
}

static enum drop spend(struct protocol_context *ctx, enum ddnet_allowance kind, enum drop otherwise)
{
    return ddnet_flood_allows(ctx, kind) ? DROP_NONE : otherwise;
}

static enum drop answer_request(struct protocol_context *ctx, enum ddnet_shape shape,
                                const uint8_t *data, size_t len)
{
    if (ddnet_cookie_issue(ctx, shape, data, len))
        return DROP_ANSWERED;
    /* A 0.7 CONNECT, whose token can be the server's if it was asked for just before. */
    if (shape == DDNET_SHAPE_SIXUP_REQUEST && ddnet_admits_sixup(ctx->route->spec))
        return ctx->session ? spend(ctx, DDNET_ALLOW_UNFINISHED, DROP_BAD_TOKEN) : DROP_BAD_TOKEN;
    ddnet_refuse_dialect(ctx, data, len);
    return DROP_UNSUPPORTED;
}

/* Whether it is of a connection, or opens one, as far as that shows without decoding it. */
static bool may_be_players(const struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    /* Anyone can forge a CONNECT without a token, so there the server has to vouch for it. */
    return player && (player->online || player->translates_token ||
                      (player->dialect == DDNET_DIALECT_TOKENLESS &&
                       ctx->now_ns < player->heard_ns[DOWN] + TOKENLESS_SILENCE_NS) ||
                      (player->has_offer && ddnet_could_accept(data, len, player->offered_token)));
}

/* While cookies are on, what gets past them must not flood the server either. */
static enum drop guard_server(struct protocol_context *ctx, enum ddnet_shape shape,
                              const uint8_t *data, size_t len)
{
    struct ddnet_challenge challenge;

    if (ddnet_asks_to_connect(shape))
        return answer_request(ctx, shape, data, len);
    if (shape == DDNET_SHAPE_CONNLESS || shape == DDNET_SHAPE_SIXUP_CONNLESS)
        return spend(ctx,
                     ddnet_challenge_read(&challenge, data, len) ? DDNET_ALLOW_CHALLENGE
                                                                 : DDNET_ALLOW_CONNLESS,
                     DROP_QUERY_LIMIT);
    if (!ctx->session)
        return DROP_FILTERED;
    return may_be_players(ctx, data, len) ? DROP_NONE
                                          : spend(ctx, DDNET_ALLOW_UNFINISHED, DROP_FILTERED);
}

static enum drop screen(struct protocol_context *ctx, enum ddnet_shape shape, const uint8_t *data,
                        size_t len)
{
    enum drop drop = shape == DDNET_SHAPE_CONNECT ? DROP_NONE : ddnet_queries_take(ctx, data, len);

    return drop == DROP_NONE && ctx->route->answers_handshakes ? guard_server(ctx, shape, data, len)
                                                               : drop;
}

enum drop ddnet_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                      const struct sanction *ban, enum trust *trust)
{
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    struct ddnet_echo echo;
    enum drop drop;

    /* Its address is proven, but it is no player until the server has answered. */
    if (shape != DDNET_SHAPE_CONNECT && ddnet_cookie_is_echoed(ctx, data, len, &echo)) {
        *trust = TRUST_UNKNOWN;
        return DROP_NONE;
    }
    *trust = trust_for(shape, data, len);
    drop = ban ? DROP_NONE : screen(ctx, shape, data, len);
    if (drop == DROP_NONE)
        drop = judge_stranger(ctx, shape, data, len);
    /* One that goes on is counted in its session, or when it is turned away. */
    if (drop != DROP_NONE && ddnet_asks_to_connect(shape))
        ddnet_flood_see_request(ctx);
    return drop;
}

void ddnet_turn_away(struct protocol_context *ctx, const uint8_t *data, size_t len,
                     const struct refusal *refusal)
{
    struct ddnet_echo echo;

    if (ddnet_cookie_is_echoed(ctx, data, len, &echo)) {
        ddnet_refuse_proven(ctx, echo.dialect, echo.client_token, refusal);
    } else if (ddnet_asks_to_connect(ddnet_shape_of(data, len))) {
        if (refusal->reason != DROP_BANNED && refusal->reason != DROP_NOT_ALLOWED)
            ddnet_flood_see_request(ctx);
        ddnet_refuse(ctx, data, len, refusal);
    }
}

enum drop ddnet_strangers_screen(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    enum ddnet_shape shape = ddnet_shape_of(data, len);

    if (ddnet_asks_to_connect(shape)) {
        ddnet_flood_see_request(ctx);
        if (player)
            player->introduction.client_asked_again = true;
    }
    return screen(ctx, shape, data, len);
}

static enum drop see_stranger(struct protocol_context *ctx, enum ddnet_shape shape,
                              const uint8_t *data, size_t len)
{
    enum drop drop = judge_stranger(ctx, shape, data, len);

    if (drop != DROP_NONE)
        return drop;
    if (ctx->session->trust < TRUST_UNKNOWN)
        ddnet_raise_trust(ctx->session, trust_for(shape, data, len));
    if (shape == DDNET_SHAPE_SIXUP_REQUEST)
        return ddnet_relayed_see_sixup(ctx, UP, data, len);
    if (shape == DDNET_SHAPE_TOKENLESS_CONNECT && !ddnet_player_of(ctx)) {
        /* Only for the label, so it does not matter if this fails. */
        ddnet_player_new(ctx, DDNET_DIALECT_TOKENLESS);
        ddnet_log_dialect(ctx, DDNET_DIALECT_TOKENLESS);
    }
    return DROP_NONE;
}

/* Under auto, the rest may be another game's, whose clients we cannot tell from forged ones. */
static enum drop pass_to_stranger(struct protocol_context *ctx, enum ddnet_shape shape, size_t len)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    route->carries_another_game = !route->strict && shape == DDNET_SHAPE_OTHER &&
                                  !ddnet_player_of(ctx) && ctx->session->trust == TRUST_UNKNOWN;
    if (ctx->session->trust == TRUST_PROVEN ||
        !(route->strict || shape == DDNET_SHAPE_CONNLESS || shape == DDNET_SHAPE_SIXUP_CONNLESS))
        return DROP_NONE;
    return ddnet_queries_may_reply(ctx, len) ? DROP_NONE : DROP_REPLY_LIMIT;
}

enum drop ddnet_strangers_see(struct protocol_context *ctx, enum direction direction,
                              enum ddnet_shape shape, const uint8_t *data, size_t len)
{
    return direction == UP ? see_stranger(ctx, shape, data, len)
                           : pass_to_stranger(ctx, shape, len);
}
