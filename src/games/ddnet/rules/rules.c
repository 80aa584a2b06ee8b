#include "games/ddnet/rules/rules.h"

#include "games/ddnet/rules/act.h"
#include "games/ddnet/rules/cut.h"
#include "games/ddnet/rules/match.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/rules/rewrite.h"
#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

#include <string.h>

void ddnet_rules_index(struct protocol_context *ctx)
{
    struct ddnet_route *route = ddnet_route_of(ctx);
    const struct route_spec *spec = ctx->route->spec;
    const struct rule_set *set = ddnet_settings_of(spec)->rules;

    memset(route->ruled, 0, sizeof route->ruled);
    route->has_changing_rule = false;
    for (size_t i = 0; set && i < set->count; i++) {
        const struct rule *rule = &set->rules[i];

        if (!rule_covers_route(rule, spec->name))
            continue;
        route->ruled[UP][rule->message] |= rule->directions[UP];
        route->ruled[DOWN][rule->message] |= rule->directions[DOWN];
        route->has_changing_rule |= rule->action != RULE_LOG;
    }
    route->ruled[UP][DDNET_CL_COMMAND] |= route->ruled[UP][DDNET_CL_SAY];
    ddnet_rule_memories_review(ctx);
}

static void act(struct protocol_context *ctx, const struct rule *rule,
                const struct ddnet_edit *edit)
{
    struct ddnet_speech speech;
    const char *text = ddnet_speech_read(&edit->message, &speech);

    /* The console's answer to a setting's name does not say whether that was a password. */
    if (text && (ddnet_text_is_secret(edit->message.kind, text) ||
                 (edit->message.kind == DDNET_RCON_LINE && strstr(text, "Value: "))))
        text = "(hidden)";
    ddnet_rule_act(ctx, rule, edit->direction, ddnet_message_name(edit->message.kind), text);
}

static bool is_over_rate(struct protocol_context *ctx, const struct rule *rule,
                         const struct ddnet_message *message)
{
    struct ddnet_speech speech;
    const char *command = ddnet_speech_command(message, &speech);
    char shown[DDNET_BODY_READ_MAX + 1] = "";

    /* Players bind /pause and the like to keys, and pressing those is not chatting. */
    if (command && rule->message == DDNET_CL_SAY && !rule_reads_text(rule) &&
        ddnet_chat_is_silent(command))
        return false;
    /* What the server cuts off does not make it another line. */
    if (rule->repeats && ddnet_speech_read(message, &speech))
        memcpy(shown, speech.line, ddnet_cut_of(ctx, message, &speech).least);
    return ddnet_rule_is_over(ctx, rule, shown, true);
}

bool ddnet_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;

    if (!set || !ddnet_route_of(ctx)->ruled[edit->direction][edit->message.kind])
        return true;
    for (const struct rule *rule = set->rules; rule < set->rules + set->count; rule++) {
        if (rule->subject != RULE_ON_MESSAGE ||
            !ddnet_rule_matches(ctx, rule, edit->direction, &edit->message) ||
            (rule->over_count && !is_over_rate(ctx, rule, &edit->message)))
            continue;
        act(ctx, rule, edit);
        if (rule_drops(rule))
            return false;
        if (rule_rewrites(rule))
            ddnet_rule_rewrite(ctx, rule, edit);
    }
    return true;
}

bool ddnet_rules_would_change(struct protocol_context *ctx, enum direction direction,
                              const struct ddnet_message *message)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;

    if (!set || !ddnet_route_of(ctx)->ruled[direction][message->kind])
        return false;
    for (const struct rule *rule = set->rules; rule < set->rules + set->count; rule++) {
        if (rule->subject == RULE_ON_MESSAGE && (rule_drops(rule) || rule_rewrites(rule)) &&
            ddnet_rule_matches(ctx, rule, direction, message))
            return true;
    }
    return false;
}
