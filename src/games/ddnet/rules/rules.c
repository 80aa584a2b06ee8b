#include "games/ddnet/rules/rules.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/stream/inject.h"
#include "games/ddnet/wire/chat.h"

#include <string.h>

/* Players choose the text, so a pattern that backtracks must give up within a fraction of a ms. */
enum { MATCH_STEPS_MAX = 10000 };

static const struct rate match_warning_rate = { 1, 60 * NS_PER_S };

bool ddnet_rules_init(struct ddnet_route *route)
{
    route->match_data = pcre2_match_data_create(1, NULL);
    route->match_limits = pcre2_match_context_create(NULL);
    if (!route->match_data || !route->match_limits)
        return false;
    pcre2_set_match_limit(route->match_limits, MATCH_STEPS_MAX);
    return true;
}

void ddnet_rules_fini(struct ddnet_route *route)
{
    pcre2_match_data_free(route->match_data);
    pcre2_match_context_free(route->match_limits);
}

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
}

static bool pattern_matches(struct protocol_context *ctx, const struct rule *rule, const char *text)
{
    struct ddnet_route *route = ddnet_route_of(ctx);
    int result = pcre2_match(rule->matches, (PCRE2_SPTR)text, strlen(text), 0, 0, route->match_data,
                             route->match_limits);

    if (result < PCRE2_ERROR_NOMATCH &&
        bucket_take(&route->match_warnings, match_warning_rate, 1, ctx->now_ns))
        protocol_log(ctx, LOG_WARN, "pattern too costly, so not matched",
                     FIELD_TEXT("rule", rule->name));
    return result >= 0;
}

static bool rule_matches(struct protocol_context *ctx, const struct rule *rule,
                         enum direction direction, const struct ddnet_message *message)
{
    const char *text;

    if (rule->message != message->kind || !rule->directions[direction] ||
        !rule_covers_route(rule, ctx->route->spec->name))
        return false;
    if (!rule->contains && !rule->matches)
        return true;
    text = ddnet_message_text(message);
    return text && (!rule->contains || strstr(text, rule->contains)) &&
           (!rule->matches || pattern_matches(ctx, rule, text));
}

static void log_match(struct protocol_context *ctx, const struct rule *rule,
                      const struct ddnet_edit *edit)
{
    enum log_level level = rule->action == RULE_LOG ? LOG_INFO : LOG_DEBUG;
    const char *text = log_wants(level) ? ddnet_message_text(&edit->message) : NULL;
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

static void replace(struct protocol_context *ctx, struct ddnet_edit *edit, const char *words)
{
    const char *text = ddnet_message_text(&edit->message);
    /* Longer than a message, so that the one cut that counts is on a character boundary. */
    char line[2 * DDNET_BODY_MAX];
    struct writer w = writer_of(line, sizeof line);

    if (!text)
        return;
    if (edit->message.kind == DDNET_CL_SAY) {
        ddnet_chat_reword(&w, ddnet_route_of(ctx), text, words);
        words = writer_finish(&w);
    }
    ddnet_edit_replace(edit, text, words);
}

bool ddnet_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;

    if (!set || !ddnet_route_of(ctx)->ruled[edit->direction][edit->message.kind])
        return true;
    for (const struct rule *rule = set->rules; rule < set->rules + set->count; rule++) {
        if (!rule_matches(ctx, rule, edit->direction, &edit->message))
            continue;
        log_match(ctx, rule, edit);
        if (rule->action == RULE_DROP)
            return false;
        if (rule->action == RULE_REPLACE)
            replace(ctx, edit, rule->argument);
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
        if ((rule->action == RULE_DROP || rule->action == RULE_REPLACE) &&
            rule_matches(ctx, rule, direction, message))
            return true;
    }
    return false;
}
