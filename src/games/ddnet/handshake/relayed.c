#include "games/ddnet/handshake/relayed.h"

#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/player.h"
#include "games/ddnet/takeover.h"

#include <string.h>

enum drop ddnet_relayed_see_offer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_packet packet;
    struct sanction mute;

    if (ddnet_packet_read(&ddnet_wire_06, &packet, data, len) != DDNET_READ)
        return DROP_MALFORMED;
    if (!player && !(player = ddnet_player_new(ctx, DDNET_DIALECT_TOKEN)))
        return DROP_NO_MEMORY;
    ddnet_flood_see_ddnet(ctx);
    player->offered_token = packet.token;
    player->has_offer = true;
    if (!player->online && player->dialect == DDNET_DIALECT_SIXUP)
        ddnet_player_restart(player, DDNET_DIALECT_TOKEN);
    if (!player->online)
        player->tokens[UP] = player->tokens[DOWN] = packet.token;
    ddnet_mute_look_up(ctx, &mute);
    return DROP_NONE;
}

static void become_tokenless(struct protocol_context *ctx)
{
    if (ddnet_player_of(ctx)->dialect == DDNET_DIALECT_TOKENLESS)
        return;
    ddnet_player_restart(ddnet_player_of(ctx), DDNET_DIALECT_TOKENLESS);
    ddnet_log_dialect(ctx, DDNET_DIALECT_TOKENLESS);
    ddnet_raise_trust(ctx->session, TRUST_UNKNOWN);
}

/* It is read from here on, and is online once the server sends something over it. */
static void become_sixup(struct protocol_context *ctx, uint32_t up_token, uint32_t down_token)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct sanction mute;

    if (player->online && player->dialect != DDNET_DIALECT_SIXUP)
        ddnet_log_dialect(ctx, DDNET_DIALECT_SIXUP);
    ddnet_player_restart(player, DDNET_DIALECT_SIXUP);
    player->tokens[UP] = up_token;
    player->tokens[DOWN] = down_token;
    ddnet_mute_look_up(ctx, &mute);
}

/* The ACCEPT counts as well as the CONNECT, since servers take forms of that which we do not know.
 */
enum drop ddnet_relayed_see_sixup(struct protocol_context *ctx, enum direction direction,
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
    if (!player && !(player = ddnet_player_new(ctx, DDNET_DIALECT_TOKEN)))
        return DROP_NO_MEMORY;
    if (player->dialect != DDNET_DIALECT_SIXUP ||
        memcmp(tokens, player->tokens, sizeof tokens) != 0)
        become_sixup(ctx, tokens[UP], tokens[DOWN]);
    return DROP_NONE;
}

enum drop ddnet_relayed_see_tokenless(struct protocol_context *ctx, const uint8_t *data, size_t len)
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

void ddnet_relayed_follow_takeover(struct protocol_context *ctx, enum direction direction,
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
