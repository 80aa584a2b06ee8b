#include "games/ddnet/moderation/mute.h"

#include "base/clock.h"
#include "games/ddnet/rcon/login.h"
#include "games/ddnet/stream/inject.h"
#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

static const struct rate reminder_rate = { 3, NS_PER_S };

bool ddnet_is_muted(const struct protocol_context *ctx)
{
    return ddnet_player_of(ctx)->muted_until_ms > ctx->unix_ms;
}

bool ddnet_is_silenced(const struct protocol_context *ctx)
{
    return ddnet_is_muted(ctx) || ddnet_player_of(ctx)->conduct.silenced_until_ms > ctx->unix_ms;
}

bool ddnet_mute_look_up(struct protocol_context *ctx, struct sanction *mute)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    bool found = protocol_find_mute(ctx, ddnet_login_level(&player->staff), mute);

    if (found) {
        player->unlisted_mute_until_ms = 0;
    } else if (player->unlisted_mute_until_ms > ctx->unix_ms) {
        int64_t until_ms = player->unlisted_mute_until_ms;

        *mute = (struct sanction){ .until_ms = until_ms == INT64_MAX ? 0 : until_ms };
        found = true;
    }
    player->muted_until_ms = 0;
    if (found)
        player->muted_until_ms = mute->until_ms ? mute->until_ms : INT64_MAX;
    return found;
}

void ddnet_mute_announce(struct protocol_context *ctx, int64_t until_ms, const char *reason)
{
    const char *colon = *reason ? ": " : ".";

    if (until_ms)
        ddnet_tell(ctx, "You are muted for %s%s%s", time_left_text(until_ms - ctx->unix_ms).text,
                   colon, reason);
    else
        ddnet_tell(ctx, "You are muted until further notice%s%s", colon, reason);
}

void ddnet_mute_check(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    int64_t before_ms = ddnet_is_muted(ctx) ? player->muted_until_ms : 0;
    struct sanction mute;
    bool muted = ddnet_mute_look_up(ctx, &mute);

    /* A player who is still loading is told on entering the game. */
    if (player->muted_until_ms == before_ms || !player->online || player->loading)
        return;
    if (muted)
        ddnet_mute_announce(ctx, mute.until_ms, mute.reason);
    else
        ddnet_tell(ctx, "You are no longer muted.");
}

void ddnet_mute_remind(struct protocol_context *ctx)
{
    struct sanction mute;

    if (ddnet_is_muted(ctx) &&
        bucket_take(&ddnet_player_of(ctx)->reminders, reminder_rate, 1, ctx->now_ns) &&
        ddnet_mute_look_up(ctx, &mute))
        ddnet_mute_announce(ctx, mute.until_ms, mute.reason);
}

bool ddnet_mute_covers(const struct protocol_context *ctx, const struct ddnet_message *message)
{
    if (!ddnet_is_silenced(ctx))
        return false;
    if (ddnet_is_speech(message->kind)) {
        struct ddnet_speech speech;
        const char *command = ddnet_speech_command(message, &speech);

        return !command || !ddnet_chat_is_silent(command);
    }
    return message->kind == DDNET_CL_CHANGEINFO || message->kind == DDNET_CL_SKINCHANGE ||
           message->kind == DDNET_CL_CALLVOTE;
}

bool ddnet_mute_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    char kept[DDNET_BODY_READ_MAX];
    struct ddnet_speech speech;
    struct writer w = writer_of(kept, sizeof kept);
    const char *text;

    if (!ddnet_mute_covers(ctx, &edit->message))
        return true;
    text = ddnet_message_text(&edit->message);
    if (edit->message.kind == DDNET_CL_CALLVOTE && text) {
        ddnet_edit_replace(edit, text, "");
        return true;
    }
    /* A client repeats a rename every second, so a reminder for that would never stop. */
    if (!ddnet_is_speech(edit->message.kind))
        return false;
    ddnet_mute_remind(ctx);
    /* A client chains its timeout code with whatever its player wants run on joining. */
    text = ddnet_speech_command(&edit->message, &speech);
    if (!text || !ddnet_chat_keep_silent(&w, text))
        return false;
    ddnet_speech_replace(edit, writer_finish(&w));
    return true;
}
