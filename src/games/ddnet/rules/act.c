#include "games/ddnet/rules/act.h"

#include "base/clock.h"
#include "base/text.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/hub/hub.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/rules/hits.h"
#include "games/ddnet/stream/inject.h"

/* Staff cannot lift a mute that was never stored, so it lasts no longer than this. */
enum { UNSTORED_MUTE_MAX_MS = 60000 };

/* A muted player can still match a rule on emoticons, say, and each mute is a write to the disk. */
static const struct rate lengthening_rate = { 3, 10 * NS_PER_S };

static struct command command_of(const struct rule *rule, enum command_kind kind)
{
    struct command command = { .kind = kind, .level = LEVEL_RULE };

    text_copy(command.by, sizeof command.by, rule->name);
    text_copy(command.reason, sizeof command.reason, rule->argument ? rule->argument : "");
    return command;
}

static void submit(struct protocol_context *ctx, const struct command *command)
{
    if (protocol_submit(ctx, command))
        return;
    protocol_log(ctx, LOG_WARN, "too busy to record what a rule did",
                 FIELD_TEXT("rule", command->by),
                 FIELD_TEXT("action", command_types[command->kind].name));
    ddnet_rule_reply(ctx, command, &(struct command_result){ .status = COMMAND_FAILED });
}

static void mute(struct protocol_context *ctx, const struct rule *rule)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct command command = command_of(rule, COMMAND_MUTE);
    int64_t until_ms;

    command.duration_ms = (int64_t)rule->seconds * MS_PER_S;
    until_ms = rule->seconds ? ctx->unix_ms + command.duration_ms : INT64_MAX;
    if (player->muted_until_ms >= until_ms ||
        (ddnet_is_silenced(ctx) &&
         !bucket_take(&player->conduct.lengthenings, lengthening_rate, 1, ctx->now_ns)))
        return;
    command.target.has_range = true;
    command.target.range = span_of_ip(&ctx->session->peer.addr.ip);
    if (rule->route_count > 0)
        text_copy(command.target.route, sizeof command.target.route, ctx->route->spec->name);
    player->conduct.silenced_until_ms =
        MAX(player->conduct.silenced_until_ms, MIN(until_ms, ctx->unix_ms + UNSTORED_MUTE_MAX_MS));
    submit(ctx, &command);
}

static void kick(struct protocol_context *ctx, const struct rule *rule)
{
    struct command command = command_of(rule, COMMAND_KICK);

    command.target.session_id = ctx->session->id;
    ddnet_player_of(ctx)->conduct.is_kicked = true;
    submit(ctx, &command);
}

void ddnet_rule_act(struct protocol_context *ctx, const struct rule *rule, enum direction direction,
                    const char *kind, const char *text)
{
    enum log_level level = rule->action == RULE_LOG ? LOG_INFO : LOG_DEBUG;
    const char *player = ddnet_player_of(ctx)->naming.granted;

    if (ddnet_route_of(ctx)->observer) {
        ddnet_route_of(ctx)->observer->hit(ctx, rule);
        return;
    }
    rule_hits_add(rule->hits);
    protocol_log(ctx, level, "rule matched", FIELD_TEXT("rule", rule->name),
                 FIELD_TEXT("direction", direction_name(direction)), FIELD_TEXT("kind", kind),
                 FIELD_TEXT("text", text), FIELD_TEXT("player", *player ? player : NULL));
    if (rule->action == RULE_REDIRECT)
        ddnet_hub_ask_move(ctx, rule->argument, rule->name, LEVEL_RULE);
    else if (rule->action == RULE_NOTICE)
        ddnet_tell(ctx, "%s", rule->argument);
    else if (rule->action == RULE_MUTE)
        mute(ctx, rule);
    else if (rule->action == RULE_KICK)
        kick(ctx, rule);
}

/* What the control thread could not do still holds for this session. */
void ddnet_rule_reply(struct protocol_context *ctx, const struct command *command,
                      const struct command_result *result)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (command->kind == COMMAND_MUTE && result->status != COMMAND_FAILED) {
        player->conduct.silenced_until_ms = 0;
    } else if (command->kind == COMMAND_MUTE && !ddnet_is_muted(ctx)) {
        ddnet_mute_announce(ctx, player->conduct.silenced_until_ms, command->reason);
    } else if (command->kind == COMMAND_KICK && result->status != COMMAND_DONE) {
        ddnet_kick(ctx, command->reason, "kicked");
    }
}
