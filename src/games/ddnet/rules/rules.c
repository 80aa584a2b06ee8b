#include "games/ddnet/rules/rules.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/stream/inject.h"
#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

#include <stdio.h>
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
    route->ruled[UP][DDNET_CL_COMMAND] |= route->ruled[UP][DDNET_CL_SAY];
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

static bool text_matches(struct protocol_context *ctx, const struct rule *rule, const char *text)
{
    return (!rule->contains || strstr(text, rule->contains)) &&
           (!rule->matches || pattern_matches(ctx, rule, text));
}

static bool rule_matches(struct protocol_context *ctx, const struct rule *rule,
                         enum direction direction, const struct ddnet_message *message)
{
    bool is_its_kind = rule->message == message->kind ||
                       (rule->message == DDNET_CL_SAY && ddnet_is_speech(message->kind));
    char typed[DDNET_BODY_READ_MAX + sizeof "/w "];
    struct ddnet_speech speech;

    if (!is_its_kind || !rule->directions[direction] ||
        !rule_covers_route(rule, ctx->route->spec->name))
        return false;
    if (!rule->contains && !rule->matches)
        return true;
    if (!ddnet_speech_read(message, &speech))
        return false;
    if (text_matches(ctx, rule, speech.line))
        return true;
    if (!speech.is_whisper)
        return false;
    /* A rule against whispers looks for 0.6's command. */
    snprintf(typed, sizeof typed, "/w %s", speech.line);
    return text_matches(ctx, rule, typed);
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

static void replace(struct protocol_context *ctx, struct ddnet_edit *edit, const char *words)
{
    struct ddnet_speech speech;
    const char *text = ddnet_speech_read(&edit->message, &speech);
    /* Longer than a message, so that the one cut that counts is on a character boundary. */
    char line[2 * DDNET_BODY_READ_MAX];
    struct writer w = writer_of(line, sizeof line);

    if (!text)
        return;
    if (ddnet_is_speech(edit->message.kind) && !speech.is_whisper) {
        ddnet_chat_reword(&w, ddnet_route_of(ctx), text, words);
        words = writer_finish(&w);
    }
    ddnet_speech_replace(edit, words);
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
