#include "games/ddnet/ddnet.h"

#include "base/text.h"
#include "games/ddnet/connection.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/fast/pin.h"
#include "games/ddnet/handshake/cookies.h"
#include "games/ddnet/handshake/introduction.h"
#include "games/ddnet/handshake/strangers.h"
#include "games/ddnet/handshake/translation.h"
#include "games/ddnet/hub/hub.h"
#include "games/ddnet/keep.h"
#include "games/ddnet/listing/listing.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/player.h"
#include "games/ddnet/rcon/login.h"
#include "games/ddnet/rcon/rcon.h"
#include "games/ddnet/rules/act.h"
#include "games/ddnet/rules/rules.h"
#include "games/ddnet/screen.h"

static void route_close(struct protocol_context *ctx)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    if (!route)
        return;
    ddnet_listing_close(ctx);
    searcher_fini(&route->searcher);
    reply_limit_fini(&route->refusals);
    query_cache_close(ctx);
}

static bool route_open(struct protocol_context *ctx)
{
    struct ddnet_route *route;

    if (!ddnet_queries_open(ctx, sizeof *route))
        return false;
    route = ddnet_route_of(ctx);
    if (!searcher_init(&route->searcher)) {
        route_close(ctx);
        return false;
    }
    route->strict = ctx->route->spec->game == &ddnet_game;
    list_init(&route->players);
    ddnet_rules_index(ctx);
    ddnet_listing_follow_spec(ctx);
    ddnet_flood_follow_spec(ctx);
    return true;
}

static void route_changed(struct protocol_context *ctx)
{
    LIST_EACH_OF (struct ddnet_player, player, &ddnet_route_of(ctx)->players, node)
        ddnet_login_rank(&player->staff, ctx->route->spec);
    ddnet_rules_index(ctx);
    ddnet_queries_follow_server(ctx);
    ddnet_listing_follow_spec(ctx);
    ddnet_flood_follow_spec(ctx);
}

static void route_wake(struct protocol_context *ctx)
{
    query_cache_wake(ctx);
    ddnet_listing_wake(ctx);
    ddnet_flood_wake(ctx);
}

static bool answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    ddnet_listing_see_answer(ctx);
    if (!ddnet_queries_answer(ctx, data, len))
        return false;
    ddnet_flood_see_ddnet(ctx);
    return true;
}

static void write_probe(struct writer *w, uint32_t token)
{
    (void)token;
    ddnet_info_query_write(w, DDNET_INFO_EXTENDED, 1);
}

static bool answers_probe(const uint8_t *data, size_t len, uint32_t token)
{
    (void)token;
    return ddnet_shape_of(data, len) == DDNET_SHAPE_CONNLESS;
}

static const struct probe_format probe = { 4, 300 * NS_PER_MS, write_probe, answers_probe };

static void screen(struct protocol_context *ctx, struct screen_policy *policy)
{
    const struct protocol_route *route = ctx->route;

    policy->game = DDNET_SCREEN;
    policy->words[DDNET_SCREEN_FLAGS] =
        (ddnet_route_of(ctx)->strict ? DDNET_SCREEN_STRICT : 0u) |
        (ddnet_admits_sixup(route->spec) ? DDNET_SCREEN_SIXUP : 0u) |
        (route->answers_handshakes ? DDNET_SCREEN_ANSWERS : 0u) |
        (route->intercepts ? DDNET_SCREEN_REGISTERS : 0u);
    policy->words[DDNET_SCREEN_KEY] = route->cookie_key.words[0];
    policy->words[DDNET_SCREEN_KEY + 1] = route->cookie_key.words[1];
    for (size_t i = 0; route->intercepts && i < sizeof *policy->words; i++)
        policy->words[DDNET_SCREEN_SECRET] =
            policy->words[DDNET_SCREEN_SECRET] << 8 | (uint8_t)ddnet_listing_secret(ctx)[i];
}

static enum drop datagram(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len)
{
    enum drop drop = ddnet_introduction_take(ctx, direction, data, len);

    if (drop == DROP_NONE && direction == UP)
        drop = ddnet_strangers_screen(ctx, data, len);
    if (drop == DROP_NONE)
        drop = ddnet_translate(ctx, direction, data, len);
    ddnet_note_changes(ctx);
    return drop;
}

static void wake(struct protocol_context *ctx)
{
    if (!ddnet_player_of(ctx))
        return;
    ddnet_introduction_wake(ctx);
    ddnet_naming_wake(ctx);
    ddnet_finish_call(ctx);
    ddnet_hub_wake(ctx);
    ddnet_note_changes(ctx);
}

static bool obey(struct protocol_context *ctx, const struct order *order)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    bool obeyed = true;

    if (!player)
        return false;
    /* A session may linger, but its id is free for the next player at once. */
    if (order->kind == ORDER_KICK || order->kind == ORDER_BAN)
        list_remove(&player->node);
    if (player->dialect == DDNET_DIALECT_TOKENLESS)
        return false;
    switch (order->kind) {
    case ORDER_KICK:
    case ORDER_BAN:
    case ORDER_STOP:
        ddnet_dismiss(ctx, order);
        return true;
    case ORDER_CHECK_MUTE:
        ddnet_mute_check(ctx);
        break;
    case ORDER_MOVE:
        obeyed = player->online && !player->is_cut_off;
        if (obeyed)
            ddnet_hub_move(ctx, order);
        break;
    case ORDER_EVACUATE:
        obeyed = ddnet_hub_evacuate(ctx, order);
        break;
    case ORDER_RENAME:
        obeyed = ddnet_naming_reclaim(ctx);
        break;
    }
    ddnet_finish_call(ctx);
    ddnet_note_changes(ctx);
    return obeyed;
}

static void reply(struct protocol_context *ctx, const struct command *command,
                  const struct command_result *result)
{
    if (command->level == LEVEL_RULE && command->kind != COMMAND_MOVE)
        ddnet_rule_reply(ctx, command, result);
    else if (!ddnet_player_of(ctx)->online)
        return;
    else if (command->tag == DDNET_HUB_TAG)
        ddnet_hub_reply(ctx, command, result);
    else
        ddnet_rcon_reply(ctx, command, result);
    ddnet_finish_call(ctx);
    ddnet_note_changes(ctx);
}

static bool after_end(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_echo echo;

    /* The kernel may have answered the CONNECT, so that the echo is the first sign of it. */
    if (!ddnet_player_of(ctx) || ddnet_asks_to_connect(ddnet_shape_of(data, len)) ||
        (ddnet_cookie_is_echoed(ctx, data, len, &echo) && !echo.is_data))
        return true;
    ddnet_dismiss_again(ctx, data, len);
    return false;
}

static void describe(const struct protocol_session *session, struct session_info *info)
{
    const struct ddnet_player *player = session->state;
    enum ddnet_dialect dialect = player ? player->dialect : DDNET_DIALECT_TOKEN;

    /* A query or a handshake has no state yet, and neither has another game's session. */
    if (!player && session->trust >= TRUST_UNKNOWN)
        return;
    info->protocol = ddnet_dialect_name(dialect);
    /* A redirect always leads to 0.6. */
    info->moves_as = ddnet_dialect_name(
        player && ddnet_hub_can_redirect(player) ? DDNET_DIALECT_TOKEN : dialect);
    if (dialect != DDNET_DIALECT_TOKENLESS)
        info->abilities = DDNET_PLAYER_ABILITIES;
    if (dialect != DDNET_DIALECT_TOKENLESS && player) {
        text_copy(info->name, sizeof info->name, player->naming.granted);
        info->level = ddnet_login_level(&player->staff);
        info->level_is_local = player->staff.level_is_local;
    }
}

const struct protocol ddnet_protocol = {
    .route_open = route_open,
    .route_changed = route_changed,
    .route_wake = route_wake,
    .route_stop = ddnet_listing_stop,
    .answer = answer,
    .posted = ddnet_listing_posted,
    .describe_listing = ddnet_listing_describe,
    .intercept = ddnet_listing_intercept,
    .route_keep = ddnet_route_keep,
    .route_close = route_close,
    .probe = &probe,
    .admit = ddnet_admit,
    .screen = screen,
    .refuse = ddnet_turn_away,
    .datagram = datagram,
    .fast_obstacle = ddnet_fast_obstacle,
    .fast_path = ddnet_fast_path,
    .wake = wake,
    .obey = obey,
    .reply = reply,
    .after_end = after_end,
    .describe = describe,
    .keep = ddnet_keep,
    .keep_for_crash = ddnet_keep_for_crash,
    .resume = ddnet_resume,
    .close = ddnet_close,
};
