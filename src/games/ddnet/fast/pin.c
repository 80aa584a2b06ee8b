#include "games/ddnet/fast/pin.h"

#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/hub/hub.h"

#include <string.h>

/* In either dialect their ids are below 64, and so take one byte. DDNET_UNKNOWN ends a list. */
static const unsigned fast_kinds[DIRECTIONS][5] = {
    [UP] = { DDNET_INPUT },
    [DOWN] = { DDNET_INPUTTIMING, DDNET_SNAP, DDNET_SNAPEMPTY, DDNET_SNAPSINGLE },
};

static bool is_read(const struct protocol_context *ctx, enum direction direction, unsigned kind)
{
    return ddnet_route_of(ctx)->ruled[direction][kind] || ddnet_hub_reads(ctx, kind) ||
           (kind == DDNET_INPUT && ctx->route->records_inputs);
}

static uint64_t allowed_ids(const struct protocol_context *ctx, enum direction direction)
{
    uint64_t allowed = 0;

    for (const unsigned *kind = fast_kinds[direction]; *kind != DDNET_UNKNOWN; kind++)
        if (!is_read(ctx, direction, *kind))
            allowed |= UINT64_C(1) << ddnet_message_id(ddnet_player_of(ctx)->wire, *kind);
    return allowed;
}

/* While another handshake may replace the connection, any packet can be the sign that it has. */
static bool is_settled(const struct ddnet_player *player)
{
    const struct ddnet_takeover *takeover = &player->takeover;

    return player->online && !player->is_cut_off && player->introduction.step == DDNET_INTRODUCED &&
           !takeover->tokenless_answered && !takeover->sixup_contests &&
           !(player->has_offer && player->dialect == DDNET_DIALECT_SIXUP);
}

static bool may_go_fast(const struct ddnet_player *player)
{
    /* Another token would change the length of a 0.6 packet. */
    return is_settled(player) && !player->conduct.is_kicked &&
           ddnet_hub_deadline(player) == NEVER &&
           !(player->translates_token && player->dialect != DDNET_DIALECT_SIXUP);
}

/* Such a session could still turn into DDNet's, and so cannot go unseen. */
const char *ddnet_fast_obstacle(struct protocol_context *ctx)
{
    const struct ddnet_route *route = ddnet_route_of(ctx);

    return route->carries_another_game && list_empty(&route->players)
               ? "--protocol auto reads traffic that it does not know (--protocol raw does not)"
               : NULL;
}

void ddnet_fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS])
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    if (!player || !may_go_fast(player))
        return;
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        uint32_t token = player->tokens[direction];
        struct ddnet_pin pin = { .allowed = allowed_ids(ctx, direction), .token_out = token };

        if (!pin.allowed ||
            !ddnet_stream_repeats_ack(&player->streams[direction_reverse(direction)], &pin.ack,
                                      &pin.ack_out))
            continue;
        if (player->dialect != DDNET_DIALECT_SIXUP)
            pin.token = ddnet_token_tail_of(token);
        else
            pin.token.token =
                direction == UP && player->translates_token ? player->issued_token : token;
        paths[direction].classifier = DDNET_CLASSIFIER;
        memcpy(paths[direction].words, &pin, sizeof pin);
    }
}

uint64_t ddnet_heard_ns(struct protocol_context *ctx, enum direction direction)
{
    return MAX(ddnet_player_of(ctx)->heard_ns[direction],
               protocol_kernel_forwarded_ns(ctx, direction));
}
