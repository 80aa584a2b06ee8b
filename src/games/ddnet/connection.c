#include "games/ddnet/connection.h"

#include "games/ddnet/disconnect.h"
#include "games/ddnet/hub/hub.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/stream/forward.h"
#include "games/ddnet/takeover.h"

#include <stdlib.h>
#include <string.h>

enum { QUERY_TIMEOUT_MS = 3000, HANDSHAKE_TIMEOUT_MS = 5000 };

const char *ddnet_dialect_name(enum ddnet_dialect dialect)
{
    static const char *const names[] = {
        [DDNET_DIALECT_TOKEN] = "ddnet",
        [DDNET_DIALECT_TOKENLESS] = "ddnet-tokenless",
        [DDNET_DIALECT_SIXUP] = "ddnet-0.7",
    };

    return names[dialect];
}

static void log_dialect(struct protocol_context *ctx, enum ddnet_dialect dialect)
{
    protocol_log(ctx, LOG_INFO, "protocol recognised",
                 FIELD_TEXT("protocol", ddnet_dialect_name(dialect)));
}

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

enum drop ddnet_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                      const struct sanction *ban, enum trust *trust)
{
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    enum drop drop = ban ? DROP_NONE : ddnet_queries_take(ctx, data, len);

    *trust = trust_for(shape, data, len);
    return drop != DROP_NONE ? drop : judge_stranger(ctx, shape, data, len);
}

/* Trust never falls, or one forged query could get a player evicted. */
static void raise_trust(struct protocol_session *session, enum trust trust)
{
    static const uint32_t timeouts_ms[TRUST_PROVEN + 1] = {
        [TRUST_QUERY] = QUERY_TIMEOUT_MS,
        [TRUST_HANDSHAKE] = HANDSHAKE_TIMEOUT_MS,
    };

    session->trust = MAX(session->trust, trust);
    session->timeout_ms = timeouts_ms[session->trust];
}

/* Forgets all that a server forgets when a client rejoins. The name stays the player's. */
static void restart(struct ddnet_player *player, enum ddnet_dialect dialect)
{
    ddnet_stream_reset(&player->streams[UP]);
    ddnet_stream_reset(&player->streams[DOWN]);
    ddnet_backlog_clear(&player->held_chat);
    ddnet_spectator_reset(&player->travel.spectator);
    player->travel = (struct ddnet_travel){ .moves = player->travel.moves };
    player->staff = (struct ddnet_staff){ .logins = (uint16_t)(player->staff.logins + 1),
                                          .commands = player->staff.commands };
    player->naming.started = false;
    player->naming.attempts_left = 0;
    player->dialect = dialect;
    player->wire = dialect == DDNET_DIALECT_SIXUP ? &ddnet_wire_07 : &ddnet_wire_06;
    player->tokens[UP] = player->tokens[DOWN] = player->offered_token;
    player->online = false;
    player->takeover = (struct ddnet_takeover){ 0 };
    player->version = 0;
    player->is_server_ddnet = false;
    player->loading = false;
    player->game_id = -1;
}

static struct ddnet_player *player_new(struct protocol_context *ctx, enum ddnet_dialect dialect)
{
    struct ddnet_player *player = calloc(1, sizeof *player);

    if (!player)
        return NULL;
    player->session = ctx->session;
    restart(player, dialect);
    list_append(&ddnet_route_of(ctx)->players, &player->node);
    ctx->session->state = player;
    return player;
}

void ddnet_close(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (!player)
        return;
    restart(player, player->dialect);
    list_remove(&player->node);
    ddnet_rule_memories_free(player);
    free(player->naming.request);
    free(player->disconnect_reason);
    free(player);
    ddnet_hub_review_watch(ctx);
    ctx->session->state = NULL;
}

static enum drop see_offer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_packet packet;
    struct sanction mute;

    if (ddnet_packet_read(&ddnet_wire_06, &packet, data, len) != DDNET_READ)
        return DROP_MALFORMED;
    if (!player && !(player = player_new(ctx, DDNET_DIALECT_TOKEN)))
        return DROP_NO_MEMORY;
    player->offered_token = packet.token;
    player->has_offer = true;
    if (!player->online && player->dialect == DDNET_DIALECT_SIXUP)
        restart(player, DDNET_DIALECT_TOKEN);
    if (!player->online)
        player->tokens[UP] = player->tokens[DOWN] = packet.token;
    ddnet_mute_look_up(ctx, &mute);
    return DROP_NONE;
}

static void become_tokenless(struct protocol_context *ctx)
{
    if (ddnet_player_of(ctx)->dialect == DDNET_DIALECT_TOKENLESS)
        return;
    restart(ddnet_player_of(ctx), DDNET_DIALECT_TOKENLESS);
    log_dialect(ctx, DDNET_DIALECT_TOKENLESS);
    raise_trust(ctx->session, TRUST_UNKNOWN);
}

/* It is read from here on, and is online once the server sends something over it. */
static void become_sixup(struct protocol_context *ctx, uint32_t up_token, uint32_t down_token)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct sanction mute;

    if (player->online && player->dialect != DDNET_DIALECT_SIXUP)
        log_dialect(ctx, DDNET_DIALECT_SIXUP);
    restart(player, DDNET_DIALECT_SIXUP);
    player->tokens[UP] = up_token;
    player->tokens[DOWN] = down_token;
    ddnet_mute_look_up(ctx, &mute);
}

/* The ACCEPT counts as well as the CONNECT, since servers take forms of that which we do not know.
 */
static enum drop see_sixup_handshake(struct protocol_context *ctx, enum direction direction,
                                     const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint32_t tokens[DIRECTIONS] = { 0 };

    if (!ddnet_admits_sixup(ctx->route->spec))
        return DROP_UNSUPPORTED;
    if (player && player->online) {
        if (direction == UP)
            ddnet_sixup_opening_read(data, len, UP, player->takeover.sixup_tokens);
        else
            ddnet_takeover_see_answer(player, data, len);
        return DROP_NONE;
    }
    if (player)
        memcpy(tokens, player->tokens, sizeof tokens);
    /* A tokenless player has no proof to set against a forged CONNECT. */
    if (!ddnet_sixup_opening_read(data, len, direction, tokens) ||
        (direction == UP && player && player->dialect == DDNET_DIALECT_TOKENLESS))
        return DROP_NONE;
    if (!player && !(player = player_new(ctx, DDNET_DIALECT_TOKEN)))
        return DROP_NO_MEMORY;
    if (player->dialect != DDNET_DIALECT_SIXUP ||
        memcmp(tokens, player->tokens, sizeof tokens) != 0)
        become_sixup(ctx, tokens[UP], tokens[DOWN]);
    return DROP_NONE;
}

static enum drop see_tokenless_answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (ddnet_route_of(ctx)->strict)
        return DROP_UNSUPPORTED;
    if (player && player->online)
        ddnet_takeover_see_answer(player, data, len);
    else if (player)
        become_tokenless(ctx);
    return DROP_NONE;
}

static void follow_takeover(struct protocol_context *ctx, enum direction direction,
                            const uint8_t *data, size_t len)
{
    const uint32_t *tokens = ddnet_player_of(ctx)->takeover.sixup_tokens;
    enum ddnet_dialect dialect;

    if (!ddnet_takeover_happened(ctx, direction, data, len, &dialect))
        return;
    if (dialect == DDNET_DIALECT_SIXUP)
        become_sixup(ctx, tokens[UP], tokens[DOWN]);
    else
        become_tokenless(ctx);
}

static enum drop see_stranger(struct protocol_context *ctx, enum ddnet_shape shape,
                              const uint8_t *data, size_t len)
{
    enum drop drop = judge_stranger(ctx, shape, data, len);

    if (drop != DROP_NONE)
        return drop;
    if (ctx->session->trust < TRUST_UNKNOWN)
        raise_trust(ctx->session, trust_for(shape, data, len));
    if (shape == DDNET_SHAPE_SIXUP_REQUEST)
        return see_sixup_handshake(ctx, UP, data, len);
    if (shape == DDNET_SHAPE_TOKENLESS_CONNECT && !ddnet_player_of(ctx)) {
        /* Only for the label, so it does not matter if this fails. */
        player_new(ctx, DDNET_DIALECT_TOKENLESS);
        log_dialect(ctx, DDNET_DIALECT_TOKENLESS);
    }
    return DROP_NONE;
}

/* Under auto, the rest may be another game's, whose clients we cannot tell from forged ones. */
static enum drop pass_to_stranger(struct protocol_context *ctx, enum ddnet_shape shape, size_t len)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    if (ctx->session->trust == TRUST_PROVEN ||
        !(route->strict || shape == DDNET_SHAPE_CONNLESS || shape == DDNET_SHAPE_SIXUP_CONNLESS))
        return DROP_NONE;
    return ddnet_queries_may_reply(ctx, len) ? DROP_NONE : DROP_REPLY_LIMIT;
}

static bool is_control(const struct ddnet_packet *packet, enum ddnet_control control)
{
    return packet->header.control && packet->control == control;
}

/* The one packet on which every server starts a 0.6 connection afresh. */
static bool accepts_offer(const struct ddnet_player *player, const uint8_t *data, size_t len)
{
    struct ddnet_packet packet;

    return ddnet_packet_read(&ddnet_wire_06, &packet, data, len) == DDNET_READ &&
           is_control(&packet, DDNET_ACCEPT) && packet.control_data.len == 0 &&
           packet.token == player->offered_token;
}

static void go_online(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (ctx->session->trust != TRUST_PROVEN)
        log_dialect(ctx, player->dialect);
    player->online = true;
    /* A server with a 0.7 connection ignores the ACCEPT to an earlier offer, and so must we. */
    player->has_offer &= player->dialect == DDNET_DIALECT_TOKEN;
    ctx->route->wants_watch = true;
    raise_trust(ctx->session, TRUST_PROVEN);
}

static enum drop see_unreadable(struct protocol_context *ctx, enum direction direction,
                                const uint8_t *data, size_t len, enum drop reason)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_header header;
    /* A server turns a banned address away without a token, and always in 0.6. */
    bool is_refusal = direction == DOWN && ddnet_header_read(&ddnet_wire_06, &header, data, len) &&
                      header.control && len > DDNET_HEADER_BYTES &&
                      data[DDNET_HEADER_BYTES] == DDNET_CLOSE;
    bool may_force_vote =
        direction == UP && player->online && player->dialect == DDNET_DIALECT_SIXUP;

    if (!is_refusal && (ddnet_route_of(ctx)->strict || ddnet_is_guarded(ctx) || may_force_vote))
        return reason;
    return DROP_NONE;
}

static enum drop see_packet(struct protocol_context *ctx, enum direction direction,
                            const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_packet packet;
    enum ddnet_reading reading;
    enum drop drop;

    if (direction == UP && player->has_offer &&
        ddnet_could_accept(data, len, player->offered_token)) {
        bool is_rejoin = player->online || player->dialect != DDNET_DIALECT_TOKEN;

        if (accepts_offer(player, data, len)) {
            if (is_rejoin) {
                restart(player, DDNET_DIALECT_TOKEN);
                player->rejoined = true;
            }
            go_online(ctx);
            return DROP_NONE;
        }
        /* Some servers would start afresh on this and some would not, and we cannot tell which. */
        if (is_rejoin)
            return DROP_MALFORMED;
    }
    if (player->dialect == DDNET_DIALECT_TOKENLESS)
        return DROP_NONE;
    if (direction == UP && ddnet_takeover_is_early(player, data, len))
        return DROP_BAD_TOKEN;
    reading = ddnet_packet_read(player->wire, &packet, data, len);
    if (reading == DDNET_UNREADABLE)
        return see_unreadable(ctx, direction, data, len, DROP_MALFORMED);
    if (packet.token != player->tokens[direction])
        return see_unreadable(ctx, direction, data, len, DROP_BAD_TOKEN);

    /* 0.7 has no third step, and in 0.6 the server took some form of ACCEPT that we did not. */
    if (direction == DOWN && !player->online &&
        (!packet.header.control ||
         (player->dialect == DDNET_DIALECT_SIXUP && packet.control == DDNET_KEEPALIVE)))
        go_online(ctx);
    drop = ddnet_forward(ctx, direction, &packet, reading, data, len);
    ddnet_hub_decide(ctx);
    if (drop == DROP_NONE && is_control(&packet, DDNET_CLOSE)) {
        list_remove(&player->node);
        protocol_end(ctx, direction == UP ? "client closed" : "server closed");
    }
    return drop;
}

void ddnet_finish_call(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint64_t deadline_ns = ddnet_flush(ctx);

    deadline_ns = MIN(deadline_ns, ddnet_hub_deadline(player));
    ctx->session->deadline_ns = MIN(deadline_ns, ddnet_naming_deadline(&player->naming));
}

enum drop ddnet_datagram(struct protocol_context *ctx, enum direction direction,
                         const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    enum drop drop = direction == UP ? ddnet_queries_take(ctx, data, len) : DROP_NONE;

    if (drop != DROP_NONE)
        return drop;
    if (direction == DOWN && shape == DDNET_SHAPE_CONNECTACCEPT)
        return see_offer(ctx, data, len);
    if (direction == DOWN && shape == DDNET_SHAPE_TOKENLESS_CONNECTACCEPT)
        return see_tokenless_answer(ctx, data, len);
    if (direction == DOWN && shape == DDNET_SHAPE_SIXUP_ANSWER)
        return see_sixup_handshake(ctx, DOWN, data, len);
    if (!player || (!player->has_offer && player->dialect != DDNET_DIALECT_SIXUP) ||
        shape != DDNET_SHAPE_OTHER)
        return direction == UP ? see_stranger(ctx, shape, data, len)
                               : pass_to_stranger(ctx, shape, len);

    follow_takeover(ctx, direction, data, len);
    /* Skimming checks no token, so it would take tokenless snapshots for signs of life. */
    if (direction == UP || player->takeover.tokenless_answered ||
        !ddnet_forward_skimmed(ctx, data, len))
        drop = see_packet(ctx, direction, data, len);
    ddnet_finish_call(ctx);
    return drop;
}
