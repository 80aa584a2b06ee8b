#include "games/ddnet/rules/rules.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/rules/match.h"
#include "games/ddnet/rules/rewrite.h"
#include "games/ddnet/stream/inject.h"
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
}

static void log_match(struct protocol_context *ctx, const struct rule *rule,
                      const struct ddnet_edit *edit)
{
    enum log_level level = rule->action == RULE_LOG ? LOG_INFO : LOG_DEBUG;
    struct ddnet_speech speech;
    const char *text = log_wants(level) ? ddnet_speech_read(&edit->message, &speech) : NULL;
    const char *player = ddnet_player_of(ctx)->naming.granted;

    /* The console's answer to a setting's name does not say whether that was a password. */
    if (text && (ddnet_text_is_secret(edit->message.kind, text) ||
                 (edit->message.kind == DDNET_RCON_LINE && strstr(text, "Value: "))))
        text = "(hidden)";
    protocol_log(ctx, level, "rule matched", FIELD_TEXT("rule", rule->name),
                 FIELD_TEXT("direction", direction_name(edit->direction)),
                 FIELD_TEXT("kind", ddnet_message_name(edit->message.kind)),
                 FIELD_TEXT("text", text), FIELD_TEXT("player", *player ? player : NULL));
}

bool ddnet_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;

    if (!set || !ddnet_route_of(ctx)->ruled[edit->direction][edit->message.kind])
        return true;
    for (const struct rule *rule = set->rules; rule < set->rules + set->count; rule++) {
        if (!ddnet_rule_matches(ctx, rule, edit->direction, &edit->message))
            continue;
        log_match(ctx, rule, edit);
        if (rule->action == RULE_DROP)
            return false;
        if (rule_rewrites(rule))
            ddnet_rule_rewrite(ctx, rule, edit);
        else if (rule->action == RULE_REDIRECT)
            ddnet_hub_ask_move(ctx, rule->argument, rule->name ? rule->name : "rule");
        else if (rule->action == RULE_NOTICE)
            ddnet_tell(ctx, "%s", rule->argument);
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
        if ((rule->action == RULE_DROP || rule_rewrites(rule)) &&
            ddnet_rule_matches(ctx, rule, direction, message))
            return true;
    }
    return false;
}
