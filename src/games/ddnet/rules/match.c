#include "games/ddnet/rules/match.h"

#include "games/ddnet/wire/speech.h"

#include <stdio.h>
#include <string.h>

/* Players choose the text, so a pattern that backtracks must give up within a fraction of a ms. */
enum { MATCH_STEPS_MAX = 10000 };

static const struct rate match_warning_rate = { 1, 60 * NS_PER_S };

bool ddnet_match_init(struct ddnet_route *route)
{
    route->match_data = pcre2_match_data_create(1, NULL);
    route->match_limits = pcre2_match_context_create(NULL);
    if (!route->match_data || !route->match_limits)
        return false;
    pcre2_set_match_limit(route->match_limits, MATCH_STEPS_MAX);
    return true;
}

void ddnet_match_fini(struct ddnet_route *route)
{
    pcre2_match_data_free(route->match_data);
    pcre2_match_context_free(route->match_limits);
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

bool ddnet_rule_matches_text(struct protocol_context *ctx, const struct rule *rule,
                             const char *text)
{
    return (!rule->contains || strstr(text, rule->contains)) &&
           (!rule->matches || pattern_matches(ctx, rule, text));
}

bool ddnet_rule_matches(struct protocol_context *ctx, const struct rule *rule,
                        enum direction direction, const struct ddnet_message *message)
{
    bool is_its_kind = rule->message == message->kind ||
                       (rule->message == DDNET_CL_SAY && ddnet_is_speech(message->kind));
    char typed[DDNET_BODY_READ_MAX + sizeof "/w "];
    struct ddnet_speech speech;

    if (!is_its_kind || !rule->directions[direction] ||
        !rule_covers_route(rule, ctx->route->spec->name))
        return false;
    if (!rule_reads_text(rule))
        return true;
    if (!ddnet_speech_read(message, &speech))
        return false;
    if (ddnet_rule_matches_text(ctx, rule, speech.line))
        return true;
    if (!speech.is_whisper)
        return false;
    /* A rule against whispers looks for 0.6's command. */
    snprintf(typed, sizeof typed, "/w %s", speech.line);
    return ddnet_rule_matches_text(ctx, rule, typed);
}
