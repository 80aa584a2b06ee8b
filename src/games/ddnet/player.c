#include "games/ddnet/player.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/rules/memory.h"

#include <stdlib.h>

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

void ddnet_log_dialect(struct protocol_context *ctx, enum ddnet_dialect dialect)
{
    protocol_log(ctx, LOG_INFO, "protocol recognised",
                 FIELD_TEXT("protocol", ddnet_dialect_name(dialect)));
}

void ddnet_raise_trust(struct protocol_session *session, enum trust trust)
{
    static const uint32_t timeouts_ms[TRUST_PROVEN + 1] = {
        [TRUST_QUERY] = QUERY_TIMEOUT_MS,
        [TRUST_HANDSHAKE] = HANDSHAKE_TIMEOUT_MS,
    };

    session->trust = MAX(session->trust, trust);
    session->timeout_ms = timeouts_ms[session->trust];
}

void ddnet_player_restart(struct ddnet_player *player, enum ddnet_dialect dialect)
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
    player->translates_token = false;
    ddnet_backlog_clear(&player->introduction.held);
    player->introduction = (struct ddnet_introduction){ 0 };
    player->online = false;
    player->is_cut_off = false;
    player->takeover = (struct ddnet_takeover){ 0 };
    player->version = 0;
    player->is_server_ddnet = false;
    player->loading = false;
    player->game_id = -1;
}

struct ddnet_player *ddnet_player_new(struct protocol_context *ctx, enum ddnet_dialect dialect)
{
    struct ddnet_player *player = calloc(1, sizeof *player);

    if (!player)
        return NULL;
    player->session = ctx->session;
    ddnet_player_restart(player, dialect);
    list_append(&ddnet_route_of(ctx)->players, &player->node);
    ctx->session->state = player;
    return player;
}

void ddnet_player_go_online(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (ctx->session->trust != TRUST_PROVEN) {
        ddnet_log_dialect(ctx, player->dialect);
        ddnet_flood_see_join(ctx);
    }
    player->online = true;
    /* A server with a 0.7 connection ignores the ACCEPT to an earlier offer, and so must we. */
    player->has_offer &= player->dialect == DDNET_DIALECT_TOKEN;
    ctx->route->wants_watch = true;
    ddnet_raise_trust(ctx->session, TRUST_PROVEN);
}

void ddnet_player_end(struct protocol_context *ctx, const char *why)
{
    list_remove(&ddnet_player_of(ctx)->node);
    protocol_end(ctx, why);
}

void ddnet_close(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (!player)
        return;
    ddnet_player_restart(player, player->dialect);
    list_remove(&player->node);
    ddnet_rule_memories_free(player);
    free(player->naming.request);
    free(player->disconnect_reason);
    free(player);
    ddnet_hub_review_watch(ctx);
    ctx->session->state = NULL;
}
