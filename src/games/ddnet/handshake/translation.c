#include "games/ddnet/handshake/translation.h"

#include "games/ddnet/connection.h"

#include <string.h>

void ddnet_translation_begin(struct ddnet_player *player, uint32_t cookie, uint32_t client_token)
{
    player->translates_token = true;
    player->issued_token = cookie;
    player->tokens[DOWN] = client_token;
    player->tails[DOWN] = ddnet_token_tail_of(cookie);
    ddnet_translation_set_servers_token(player, cookie);
}

void ddnet_translation_set_servers_token(struct ddnet_player *player, uint32_t token)
{
    player->tokens[UP] = token;
    player->tails[UP] = ddnet_token_tail_of(token);
}

bool ddnet_translation_fits(const struct ddnet_player *player, enum direction direction,
                            const uint8_t *data, size_t len)
{
    uint32_t token;

    if (player->dialect != DDNET_DIALECT_SIXUP)
        return ddnet_token_tail_ends(&player->tails[direction_reverse(direction)], data, len);
    return len <= DDNET_DATAGRAM_MAX && ddnet_sixup_token_read(data, len, &token) &&
           !(data[0] & DDNET_FLAG_CONNLESS) &&
           token == (direction == UP ? player->issued_token : player->tokens[DOWN]);
}

/* Returns the length of the copy, or 0 if the datagram is to stay as it is. */
static size_t exchange(const struct ddnet_player *player, enum direction direction,
                       const uint8_t *data, size_t len, uint8_t copy[DDNET_DATAGRAM_MAX])
{
    struct writer w = writer_of(copy + DDNET_HEADER_BYTES, DDNET_TOKEN_BYTES);

    if (player->dialect != DDNET_DIALECT_SIXUP)
        return ddnet_token_tail_splice(&player->tails[direction_reverse(direction)],
                                       &player->tails[direction], data, len, copy);
    /* The server was given the client's own token, so what it sends is right already. */
    if (direction == DOWN || !ddnet_translation_fits(player, UP, data, len))
        return 0;
    memcpy(copy, data, len);
    writer_be32(&w, player->tokens[UP]);
    return len;
}

static enum drop pass_exchanged(struct protocol_context *ctx, enum direction direction,
                                const uint8_t *data, size_t len)
{
    uint8_t copy[DDNET_DATAGRAM_MAX];
    size_t copy_len = exchange(ddnet_player_of(ctx), direction, data, len, copy);
    enum drop drop;

    if (copy_len == 0)
        return ddnet_connection_datagram(ctx, direction, data, len);
    drop = ddnet_connection_datagram(ctx, direction, copy, copy_len);
    if (drop == DROP_NONE && !protocol_has_replaced(ctx))
        protocol_replace(ctx, copy, copy_len, false);
    return drop;
}

enum drop ddnet_translate(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    /* An offer ends in the server's token too, but begins a connection that needs no help. */
    if (player && player->translates_token && ddnet_shape_of(data, len) == DDNET_SHAPE_OTHER)
        return pass_exchanged(ctx, direction, data, len);
    return ddnet_connection_datagram(ctx, direction, data, len);
}
