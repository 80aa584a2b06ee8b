#include "games/ddnet/takeover.h"

/* A server sends something on each of its connections every second. */
#define ABANDONED_AFTER_NS (3 * NS_PER_S)

void ddnet_takeover_see_answer(struct ddnet_player *player, const uint8_t *data, size_t len)
{
    struct ddnet_takeover *takeover = &player->takeover;

    if (ddnet_shape_of(data, len) == DDNET_SHAPE_TOKENLESS_CONNECTACCEPT)
        takeover->tokenless_answered = true;
    else
        takeover->sixup_answered = ddnet_sixup_token_read(data, len, &takeover->sixup_token);
}

static bool has_token(const struct ddnet_player *player, const uint8_t *data, size_t len)
{
    struct ddnet_packet packet;

    return ddnet_packet_read(&packet, data, len) != DDNET_UNREADABLE &&
           packet.token == player->token;
}

/* The client picks the 0.7 token, and could pick bytes with which a 0.6 packet begins. */
static bool is_sixup_traffic(const struct ddnet_player *player, const uint8_t *data, size_t len)
{
    uint32_t token;

    return ddnet_sixup_token_read(data, len, &token) && token == player->takeover.sixup_token &&
           ddnet_sixup_is_traffic(data, len) && !has_token(player, data, len);
}

enum ddnet_dialect ddnet_takeover_dialect(struct protocol_context *ctx, enum direction direction,
                                          const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_takeover *takeover = &player->takeover;

    /* A server opens a 0.7 connection only for a client that has echoed its token. */
    if (direction == DOWN && takeover->sixup_answered && is_sixup_traffic(player, data, len))
        return DDNET_DIALECT_SIXUP;
    if (!takeover->tokenless_answered)
        return player->dialect;
    /* Without a token nothing can be proven, so the old connection must be seen to be gone. */
    if (direction == DOWN && has_token(player, data, len))
        takeover->tokenless_answered = false;
    else if (ctx->now_ns > player->heard_ns[DOWN] + ABANDONED_AFTER_NS)
        return DDNET_DIALECT_TOKENLESS;
    return player->dialect;
}
