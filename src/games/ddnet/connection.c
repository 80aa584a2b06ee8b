#include "games/ddnet/connection.h"

#include "games/ddnet/disconnect.h"
#include "games/ddnet/handshake/introduction.h"
#include "games/ddnet/handshake/relayed.h"
#include "games/ddnet/handshake/strangers.h"
#include "games/ddnet/hub/hub.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/player.h"
#include "games/ddnet/stream/forward.h"
#include "games/ddnet/takeover.h"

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

static enum drop see_unreadable(struct protocol_context *ctx, enum direction direction,
                                const uint8_t *data, size_t len, enum drop reason)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    /* A server turns a banned address away without a token, and always in 0.6. */
    bool is_refusal = direction == DOWN && ddnet_is_control(&ddnet_wire_06, data, len, DDNET_CLOSE);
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
                ddnet_player_restart(player, DDNET_DIALECT_TOKEN);
                player->rejoined = true;
            }
            ddnet_player_go_online(ctx);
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
    if (player->is_cut_off) {
        if (direction == UP)
            ddnet_cut_off_again(ctx);
        return DROP_SESSION_ENDED;
    }

    /* 0.7 has no third step, and in 0.6 the server took some form of ACCEPT that we did not. */
    if (direction == DOWN && !player->online &&
        (!packet.header.control ||
         (player->dialect == DDNET_DIALECT_SIXUP && packet.control == DDNET_KEEPALIVE)))
        ddnet_player_go_online(ctx);
    drop = ddnet_forward(ctx, direction, &packet, reading, data, len);
    ddnet_hub_decide(ctx);
    if (drop == DROP_NONE && is_control(&packet, DDNET_CLOSE))
        ddnet_player_end(ctx, direction == UP ? "client closed" : "server closed");
    return drop;
}

void ddnet_finish_call(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint64_t deadline_ns = ddnet_flush(ctx);

    deadline_ns = MIN(deadline_ns, ddnet_hub_deadline(player));
    deadline_ns = MIN(deadline_ns, ddnet_introduction_deadline(player));
    ctx->session->deadline_ns = MIN(deadline_ns, ddnet_naming_deadline(&player->naming));
}

enum drop ddnet_connection_datagram(struct protocol_context *ctx, enum direction direction,
                                    const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    enum drop drop = DROP_NONE;

    if (direction == DOWN && player && player->dialect == DDNET_DIALECT_TOKENLESS &&
        (shape == DDNET_SHAPE_OTHER || shape == DDNET_SHAPE_TOKENLESS_CONNECTACCEPT))
        player->heard_ns[DOWN] = ctx->now_ns;
    if (direction == DOWN && shape == DDNET_SHAPE_CONNECTACCEPT)
        return ddnet_relayed_see_offer(ctx, data, len);
    if (direction == DOWN && shape == DDNET_SHAPE_TOKENLESS_CONNECTACCEPT)
        return ddnet_relayed_see_tokenless(ctx, data, len);
    if (direction == DOWN && shape == DDNET_SHAPE_SIXUP_ANSWER)
        return ddnet_relayed_see_sixup(ctx, DOWN, data, len);
    if (!player || (!player->has_offer && player->dialect != DDNET_DIALECT_SIXUP) ||
        shape != DDNET_SHAPE_OTHER)
        return ddnet_strangers_see(ctx, direction, shape, data, len);

    ddnet_relayed_follow_takeover(ctx, direction, data, len);
    /* Skimming checks no token, so it would take tokenless snapshots for signs of life. */
    if (direction == UP || player->takeover.tokenless_answered ||
        !ddnet_forward_skimmed(ctx, data, len))
        drop = see_packet(ctx, direction, data, len);
    ddnet_finish_call(ctx);
    return drop;
}
