#include "games/ddnet/takeover.h"

#include "games/ddnet/fast/pin.h"

/* A server sends something on each of its connections every second. */
#define ABANDONED_AFTER_NS (3 * NS_PER_S)

void ddnet_takeover_see_answer(struct ddnet_player *player, const uint8_t *data, size_t len)
{
    struct ddnet_takeover *takeover = &player->takeover;

    if (ddnet_shape_of(data, len) == DDNET_SHAPE_TOKENLESS_CONNECTACCEPT) {
        takeover->tokenless_answered = true;
    } else if (ddnet_sixup_opening_read(data, len, DOWN, takeover->sixup_tokens)) {
        bool is_repeat = player->dialect == DDNET_DIALECT_SIXUP &&
                         takeover->sixup_tokens[DOWN] == player->tokens[DOWN];

        takeover->sixup_answered = takeover->sixup_contests = !is_repeat;
        /* It could also be a new connection under the old token, which must inherit no rights. */
        if (is_repeat)
            player->staff.login = DDNET_LOGGED_OUT;
    }
}

static bool has_token(const struct ddnet_player *player, enum direction direction,
                      const uint8_t *data, size_t len)
{
    struct ddnet_packet packet;

    return ddnet_packet_read(player->wire, &packet, data, len) != DDNET_UNREADABLE &&
           packet.token == player->tokens[direction];
}

static bool has_new_token(const struct ddnet_takeover *takeover, enum direction direction,
                          const uint8_t *data, size_t len)
{
    uint32_t token;

    return takeover->sixup_answered && ddnet_sixup_token_read(data, len, &token) &&
           token == takeover->sixup_tokens[direction];
}

bool ddnet_takeover_happened(struct protocol_context *ctx, enum direction direction,
                             const uint8_t *data, size_t len, enum ddnet_dialect *dialect)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_takeover *takeover = &player->takeover;

    /*
     * A server opens a 0.7 connection only for a client that has echoed its token. The client
     * picks its own, and could pick bytes with which a 0.6 packet begins.
     */
    *dialect = DDNET_DIALECT_SIXUP;
    if (direction == DOWN && has_new_token(takeover, DOWN, data, len) &&
        ddnet_sixup_is_traffic(data, len) && !has_token(player, DOWN, data, len))
        return true;
    if (!takeover->tokenless_answered && !takeover->sixup_contests)
        return false;
    /*
     * Without a token nothing can be proven, and Teeworlds' server waits for the client to speak
     * first, so the old connection must be seen to be gone.
     */
    if (direction == DOWN && has_token(player, DOWN, data, len)) {
        takeover->tokenless_answered = takeover->sixup_contests = false;
        return false;
    }
    if (!takeover->sixup_contests)
        *dialect = DDNET_DIALECT_TOKENLESS;
    return ctx->now_ns > ddnet_heard_ns(ctx, DOWN) + ABANDONED_AFTER_NS;
}

bool ddnet_takeover_is_early(const struct ddnet_player *player, const uint8_t *data, size_t len)
{
    struct ddnet_header header;

    if (!has_new_token(&player->takeover, UP, data, len))
        return false;
    /* A server's token is the same for an address, so there only the ack tells the two apart. */
    return !has_token(player, UP, data, len) ||
           (player->dialect == DDNET_DIALECT_SIXUP && player->takeover.sixup_contests &&
            ddnet_header_read(player->wire, &header, data, len) && header.ack == 0);
}
