#include "games/ddnet/handshake/introduction.h"

#include "games/ddnet/connection.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/handshake/cookies.h"
#include "games/ddnet/handshake/translation.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/player.h"
#include "games/ddnet/stream/keep.h"

/* As a client does. */
#define RETRY_NS (500 * NS_PER_MS)
/* A server sends something on each of its connections every second. */
#define CONFIRMATION_NS (1500 * NS_PER_MS)
/* For this long, an echo with no CONNECT before it is a copy of the first, or was overtaken. */
#define STRAGGLER_NS (3 * NS_PER_S)

/* A client says its version and password, and then waits. */
enum { HELD_BYTES_MAX = 4096 };

static bool is_sixup(const struct ddnet_player *player)
{
    return player->dialect == DDNET_DIALECT_SIXUP;
}

static void ask_server(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint8_t request[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(request, sizeof request);

    if (!is_sixup(player))
        ddnet_handshake_write(&w, DDNET_CONNECT, UINT32_MAX);
    else if (player->introduction.step == DDNET_ASKING)
        ddnet_sixup_control_write(&w, UP, DDNET_SIXUP_TOKEN, UINT32_MAX, player->tokens[DOWN]);
    else
        ddnet_sixup_control_write(&w, UP, DDNET_CONNECT, player->tokens[UP], player->tokens[DOWN]);
    protocol_send(ctx, UP, request, w.len);
    player->introduction.awaits_offer = true;
    player->introduction.retry_ns = ctx->now_ns + RETRY_NS;
}

static void send_control(struct protocol_context *ctx, enum direction direction,
                         enum ddnet_control control)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    uint8_t data[DDNET_CONTROL_MAX];
    struct writer w = writer_of(data, sizeof data);

    ddnet_control_write(&w, player->wire, control, 0, NULL, player->tokens[direction]);
    protocol_send(ctx, direction, data, w.len);
}

/* Only 0.6 can rejoin. Otherwise a server ignores an address for which it has a connection. */
static bool is_in_the_way(const struct ddnet_player *player, const struct ddnet_echo *echo)
{
    if (is_sixup(player))
        return player->introduction.step != DDNET_ASKING;
    return player->online && echo->dialect == DDNET_DIALECT_SIXUP;
}

static enum drop begin(struct protocol_context *ctx, const struct ddnet_echo *echo)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (player && is_in_the_way(player, echo))
        ddnet_send_close(ctx, UP, "Connected again");
    if (!player && !(player = ddnet_player_new(ctx, echo->dialect)))
        return DROP_NO_MEMORY;
    player->rejoined |= player->online && echo->dialect == DDNET_DIALECT_TOKEN;
    ddnet_player_restart(player, echo->dialect);
    player->has_offer = false;
    ddnet_translation_begin(player, echo->cookie, echo->client_token);
    player->introduction.step = DDNET_ASKING;
    player->introduction.began_ns = ctx->now_ns;
    ddnet_raise_trust(ctx->session, TRUST_UNKNOWN);
    ddnet_mute_look_up(ctx, &(struct sanction){ 0 });
    ask_server(ctx);
    return DROP_ABSORBED;
}

/* Sending them again would take the client a second. */
static enum drop hold(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_backlog *held = &player->introduction.held;

    if (!ddnet_translation_fits(player, UP, data, len))
        return DROP_BAD_TOKEN;
    if (ddnet_is_control(player->wire, data, len, DDNET_CLOSE)) {
        ddnet_player_end(ctx, "client closed");
        return DROP_ABSORBED;
    }
    if (is_sixup(player) || held->bytes + len > HELD_BYTES_MAX)
        return DROP_SERVER_DOWN;
    return ddnet_backlog_add(held, data, len) ? DROP_ABSORBED : DROP_NO_MEMORY;
}

static void release_held(struct protocol_context *ctx)
{
    struct ddnet_introduction *introduction = &ddnet_player_of(ctx)->introduction;
    /* Taken out, since passing one on could start the connection afresh. */
    struct ddnet_backlog held = introduction->held;

    introduction->held = (struct ddnet_backlog){ 0 };
    for (; held.first; ddnet_backlog_remove_first(&held))
        protocol_release(ctx, UP, held.first->body, held.first->len, ddnet_translate);
}

/* DDNet's client repeats its CONNECT without padding, and with "TKEN" in the place of its token. */
static bool repeats_sixup_connect(const struct ddnet_player *player, const uint8_t *data,
                                  size_t len)
{
    uint32_t cookie;
    uint32_t client_token;

    return is_sixup(player) && ddnet_is_control(player->wire, data, len, DDNET_CONNECT) &&
           ddnet_translation_fits(player, UP, data, len) &&
           (!ddnet_sixup_control_read(reader_of(data, len), UP, DDNET_CONNECT, &cookie,
                                      &client_token) ||
            client_token == player->tokens[DOWN]);
}

/* To start afresh on one of these would reset the server under a client that goes on. */
static bool is_old_echo(const struct protocol_context *ctx, const struct ddnet_echo *echo)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    if (!player || !player->translates_token || is_sixup(player) ||
        echo->dialect == DDNET_DIALECT_SIXUP)
        return false;
    return (echo->is_data && echo->cookie == player->issued_token) ||
           (!player->introduction.client_asked_again &&
            ctx->now_ns - player->introduction.began_ns < STRAGGLER_NS);
}

static enum drop take_from_client(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_echo echo;

    if (player && player->translates_token && repeats_sixup_connect(player, data, len)) {
        /* A DDNet server says ACCEPT only once. */
        if (player->introduction.step == DDNET_INTRODUCED)
            send_control(ctx, DOWN, DDNET_CONNECTACCEPT);
        return DROP_ABSORBED;
    }
    if (ddnet_cookie_is_echoed(ctx, data, len, &echo)) {
        enum drop drop = is_old_echo(ctx, &echo) ? DROP_ABSORBED : begin(ctx, &echo);

        if (drop != DROP_ABSORBED || !echo.is_data)
            return drop;
        player = ddnet_player_of(ctx);
    }
    if (player && player->introduction.step == DDNET_ASKING &&
        ddnet_shape_of(data, len) == DDNET_SHAPE_OTHER)
        return hold(ctx, data, len);
    return DROP_NONE;
}

/*
 * A second ACCEPT makes a server that took the first start afresh. So it is sent only in answer to
 * a new offer: whatever the server said on that connection would have come before.
 */
static enum drop accept_offer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_introduction *introduction = &player->introduction;
    struct ddnet_packet offer;

    if (ddnet_packet_read(&ddnet_wire_06, &offer, data, len) != DDNET_READ)
        return DROP_MALFORMED;
    if (!introduction->awaits_offer)
        return DROP_ABSORBED;
    introduction->awaits_offer = false;
    introduction->step = DDNET_CONFIRMING;
    /* A far server needs as long again as it has taken so far. */
    introduction->retry_ns = ctx->now_ns + CONFIRMATION_NS + (ctx->now_ns - introduction->began_ns);
    ddnet_translation_set_servers_token(player, offer.token);
    player->offered_token = offer.token;
    player->has_offer = true;
    send_control(ctx, UP, DDNET_ACCEPT);
    ddnet_player_go_online(ctx);
    release_held(ctx);
    return DROP_ABSORBED;
}

static enum drop take_sixup_token(struct protocol_context *ctx, uint32_t token)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (player->introduction.step == DDNET_ASKING) {
        player->introduction.step = DDNET_CONFIRMING;
        ddnet_translation_set_servers_token(player, token);
        ask_server(ctx);
    }
    return DROP_ABSORBED;
}

/* A server turns a banned address away without a token, which this client no longer listens to. */
static enum drop pass_refusal(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);
    const char *reason;

    reader_skip(&r, DDNET_HEADER_BYTES + 1);
    ddnet_send_close(ctx, DOWN, reader_string(&r, &reason) ? reason : "");
    ddnet_player_end(ctx, "server closed");
    return DROP_ABSORBED;
}

/* The server has sent a packet with the connection's token. */
static void see_confirmation(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    player->introduction.step = DDNET_INTRODUCED;
    if (is_sixup(player) && ddnet_sixup_is_traffic(data, len))
        send_control(ctx, DOWN, DDNET_CONNECTACCEPT);
}

static enum drop take_from_server(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    enum ddnet_shape shape;
    uint32_t receiver;
    uint32_t sender;

    if (!player || !player->translates_token)
        return DROP_NONE;
    if (is_sixup(player) &&
        ddnet_sixup_control_read(reader_of(data, len), DOWN, DDNET_SIXUP_TOKEN, &receiver,
                                 &sender) &&
        receiver == player->tokens[DOWN])
        return take_sixup_token(ctx, sender);
    if (player->introduction.step == DDNET_INTRODUCED)
        return DROP_NONE;
    shape = ddnet_shape_of(data, len);
    if (shape == DDNET_SHAPE_CONNECTACCEPT && !is_sixup(player))
        return accept_offer(ctx, data, len);
    if (ddnet_translation_fits(player, DOWN, data, len)) {
        see_confirmation(ctx, data, len);
        return DROP_NONE;
    }
    if (ddnet_is_control(&ddnet_wire_06, data, len, DDNET_CLOSE))
        return pass_refusal(ctx, data, len);
    if (shape == DDNET_SHAPE_CONNLESS || shape == DDNET_SHAPE_SIXUP_CONNLESS)
        return DROP_NONE;
    return shape == DDNET_SHAPE_OTHER ? DROP_BAD_TOKEN : DROP_UNSUPPORTED;
}

enum drop ddnet_introduction_take(struct protocol_context *ctx, enum direction direction,
                                  const uint8_t *data, size_t len)
{
    enum drop drop = (direction == UP ? take_from_client : take_from_server)(ctx, data, len);

    if (drop != DROP_NONE && ddnet_player_of(ctx))
        ddnet_finish_call(ctx);
    return drop;
}

uint64_t ddnet_introduction_deadline(const struct ddnet_player *player)
{
    const struct ddnet_introduction *introduction = &player->introduction;

    return introduction->step == DDNET_INTRODUCED
               ? NEVER
               : MIN(introduction->retry_ns, introduction->began_ns + DDNET_INTRODUCTION_NS);
}

void ddnet_introduction_wake(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (ddnet_introduction_deadline(player) > ctx->now_ns)
        return;
    if (ctx->now_ns - player->introduction.began_ns < DDNET_INTRODUCTION_NS) {
        ask_server(ctx);
        return;
    }
    player->introduction.step = DDNET_INTRODUCED;
    ddnet_close_both(ctx, "The server does not answer");
    ddnet_player_end(ctx, "server silent");
}

void ddnet_introduction_keep(struct ddnet_introduction *introduction, struct saved *saved)
{
    SAVED_UP_TO(saved, 1, introduction->step, DDNET_CONFIRMING);
    SAVED_BOOL(saved, 2, introduction->awaits_offer);
    SAVED_BOOL(saved, 3, introduction->client_asked_again);
    SAVED_UP_TO(saved, 4, introduction->began_ns, INT64_MAX);
    SAVED_UNSIGNED(saved, 5, introduction->retry_ns);
    ddnet_backlog_keep(&introduction->held, saved, 6, HELD_BYTES_MAX);
}
