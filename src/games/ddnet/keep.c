#include "games/ddnet/keep.h"

#include "games/ddnet/connection.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/handshake/introduction.h"
#include "games/ddnet/hub/hub.h"
#include "games/ddnet/listing/listing.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/player.h"
#include "games/ddnet/rcon/login.h"
#include "games/ddnet/rules/hits.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/stream/keep.h"

/* For the fields of a name but its request, and for those of `auto` that follow. */
enum { NAMING_ROOM = 128 };

void ddnet_route_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    SAVED_BOOL(saved, 1, route->carries_another_game);
    SAVED_BOOL(saved, 2, route->warned_of_login);
    if (saved_enter(saved, 3, true)) {
        ddnet_queries_keep(ctx, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 4, route->listing)) {
        ddnet_listing_keep(ctx, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 5, true)) {
        ddnet_flood_keep(ctx, saved);
        saved_leave(saved);
    }
    rule_hits_keep(ddnet_settings_of(ctx->route->spec)->rules, saved, 6);
}

/* Whether the peers could repeat all that a crash would lose. */
static bool survives_crash(const struct ddnet_player *player)
{
    return player->introduction.step == DDNET_INTRODUCED && !player->held_chat.first &&
           ddnet_stream_survives_crash(&player->streams[UP]) &&
           ddnet_stream_survives_crash(&player->streams[DOWN]);
}

/* Field 1, which says that there is a player. Returns that player, or NULL. */
static struct ddnet_player *keep_connection(struct protocol_context *ctx, struct saved *saved,
                                            bool for_crash)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    enum ddnet_dialect dialect = player ? player->dialect : DDNET_DIALECT_TOKEN;

    if (!saved_enter(saved, 1, player))
        return NULL;
    SAVED_UP_TO(saved, 1, dialect, DDNET_DIALECT_SIXUP);
    if (!player && !(player = ddnet_player_new(ctx, dialect))) {
        saved_fail_no_memory(saved);
        saved_leave(saved);
        return NULL;
    }
    SAVED_UNSIGNED(saved, 2, player->tokens[UP]);
    SAVED_UNSIGNED(saved, 3, player->tokens[DOWN]);
    SAVED_UNSIGNED(saved, 4, player->offered_token);
    SAVED_UNSIGNED(saved, 5, player->issued_token);
    SAVED_BOOL(saved, 6, player->translates_token);
    SAVED_BOOL(saved, 7, player->has_offer);
    SAVED_BOOL(saved, 8, player->online);
    SAVED_BOOL(saved, 9, player->rejoined);
    if (for_crash && !saved->restoring)
        saved_bool(saved, 10, player->is_cut_off || !survives_crash(player));
    else
        SAVED_BOOL(saved, 10, player->is_cut_off);
    SAVED_INT32(saved, 11, player->version);
    SAVED_BOOL(saved, 12, player->is_server_ddnet);
    SAVED_BOOL(saved, 13, player->loading);
    SAVED_INT64(saved, 14, player->muted_until_ms);
    SAVED_INT64(saved, 15, player->conduct.silenced_until_ms);
    SAVED_BOOL(saved, 16, player->conduct.is_kicked);
    saved_leave(saved);
    if (saved->restoring) {
        player->tails[UP] = ddnet_token_tail_of(player->tokens[UP]);
        player->tails[DOWN] = ddnet_token_tail_of(player->issued_token);
    }
    return player;
}

/* Fields 1 to 5. */
static struct ddnet_player *keep_player(struct protocol_context *ctx, struct saved *saved,
                                        bool for_crash)
{
    struct ddnet_player *player = keep_connection(ctx, saved, for_crash);
    size_t room;

    if (!player)
        return NULL;
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        if (!saved_enter(saved, direction == UP ? 2 : 3, true))
            continue;
        (for_crash ? ddnet_stream_keep_for_crash : ddnet_stream_keep)(&player->streams[direction],
                                                                      saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 4, true)) {
        ddnet_login_keep(&player->staff, saved, ctx->route->spec, for_crash);
        saved_leave(saved);
    }
    room = for_crash ? writer_left(&saved->out) : SIZE_MAX;
    if (saved_enter(saved, 5, true)) {
        /* Enough for any name that is not padded, whatever else the record holds. */
        ddnet_naming_keep(&player->naming, saved, MAX(room, NAMING_ROOM + 20) - NAMING_ROOM);
        saved_leave(saved);
    }
    return player;
}

static void keep_takeover(struct ddnet_takeover *takeover, struct saved *saved)
{
    SAVED_BOOL(saved, 1, takeover->tokenless_answered);
    SAVED_BOOL(saved, 2, takeover->sixup_answered);
    SAVED_BOOL(saved, 3, takeover->sixup_contests);
    SAVED_UNSIGNED(saved, 4, takeover->sixup_tokens[UP]);
    SAVED_UNSIGNED(saved, 5, takeover->sixup_tokens[DOWN]);
}

static void keep_conduct(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_conduct *conduct = &ddnet_player_of(ctx)->conduct;

    SAVED_UNSIGNED(saved, 1, conduct->names.count);
    saved_text(saved, 2, conduct->names.last, sizeof conduct->names.last);
    SAVED_UNSIGNED(saved, 3, conduct->clans.count);
    saved_text(saved, 4, conduct->clans.last, sizeof conduct->clans.last);
    SAVED_UNSIGNED(saved, 5, conduct->lengthenings.full_at_ns);
    ddnet_rule_memories_keep(ctx, saved, 6);
}

void ddnet_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_player *player = keep_player(ctx, saved, false);

    if (!player)
        return;
    if (!saved_bool(saved, 6, list_linked(&player->node)))
        list_remove(&player->node);
    SAVED_UNSIGNED(saved, 7, player->heard_ns[UP]);
    SAVED_UNSIGNED(saved, 8, player->heard_ns[DOWN]);
    SAVED_INT32(saved, 9, player->game_id);
    SAVED_INT64(saved, 10, player->unlisted_mute_until_ms);
    SAVED_UNSIGNED(saved, 11, player->reminders.full_at_ns);
    saved_heap_text(saved, 12, &player->disconnect_reason, (size_t)2 * DDNET_REASON_MAX);
    ddnet_backlog_keep(&player->held_chat, saved, 13, DDNET_BODY_READ_MAX);
    if (saved_enter(saved, 14, true)) {
        ddnet_introduction_keep(&player->introduction, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 15, true)) {
        keep_takeover(&player->takeover, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 16, true)) {
        keep_conduct(ctx, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 17, true)) {
        ddnet_hub_keep(ctx, saved);
        saved_leave(saved);
    }
}

void ddnet_keep_for_crash(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_player *player = keep_player(ctx, saved, true);

    /* Without a store, the table of mutes went with the process. */
    if (player && saved->restoring)
        player->unlisted_mute_until_ms = player->muted_until_ms;
}

/*
 * All else in the record changes only along with one of these: with a vital chunk, or with
 * `logins`, which counts each fresh start too.
 */
void ddnet_note_changes(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint64_t progress;
    uint64_t standing;

    if (!player)
        return;
    progress = ddnet_stream_progress(&player->streams[UP]) +
               ddnet_stream_progress(&player->streams[DOWN]) + (uint64_t)player->muted_until_ms +
               (uint64_t)player->conduct.silenced_until_ms;
    standing =
        (uint64_t)player->offered_token << 32 | (uint64_t)player->staff.logins << 16 |
        player->staff.login << 8 | player->introduction.step << 6 |
        (unsigned)(player->has_offer << 5 | player->online << 4 | player->conduct.is_kicked << 3 |
                   !player->held_chat.first << 2 | !player->streams[UP].backlog.first << 1 |
                   !player->streams[DOWN].backlog.first);
    if (progress == player->recorded[0] && standing == player->recorded[1])
        return;
    player->recorded[0] = progress;
    player->recorded[1] = standing;
    protocol_resume_state_changed(ctx);
}

void ddnet_resume(struct protocol_context *ctx, bool crashed)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (crashed)
        ddnet_raise_trust(ctx->session, ctx->session->trust);
    if (!player || !list_linked(&player->node))
        return;
    ctx->route->wants_watch |= player->online;
    /* The command that was on its way is lost. */
    if (player->conduct.is_kicked) {
        ddnet_kick(ctx, "", "kicked");
        return;
    }
    if (crashed)
        ddnet_spectator_check(&player->travel.spectator);
    if (crashed && player->is_cut_off && !ddnet_cut_off(ctx))
        return;
    ddnet_naming_resume(ctx);
    ddnet_finish_call(ctx);
    ddnet_note_changes(ctx);
}
