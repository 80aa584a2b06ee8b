#include "games/ddnet/rules/match.h"

#include "games/ddnet/rules/cut.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static_assert(DDNET_BODY_READ_MAX + sizeof DDNET_WHISPER_COMMAND <= FOLD_TEXT_MAX,
              "no line is folded in part");

static const struct rate match_warning_rate = { 1, 60 * NS_PER_S };

/* Or else padding a line would get it past the rule. */
static bool matches_in_doubt(const struct rule *rule)
{
    return rule_drops(rule) || rule->action == RULE_MASK;
}

bool ddnet_rule_matches_text(struct protocol_context *ctx, const struct rule *rule,
                             const char *text)
{
    struct ddnet_route *route = ddnet_route_of(ctx);
    enum finding finding = search_text(&route->searcher, rule, text, NULL);
    const char *warning = matches_in_doubt(rule) ? "pattern too costly, so taken as matched"
                                                 : "pattern too costly, so not matched";

    if (finding != FOUND_UNKNOWN)
        return finding == FOUND_ALL;
    if (route->observer)
        route->observer->gave_up(ctx, rule, warning);
    else if (bucket_take(&route->match_warnings, match_warning_rate, 1, ctx->now_ns))
        protocol_log(ctx, LOG_WARN, warning, FIELD_TEXT("rule", rule->name));
    return matches_in_doubt(rule);
}

static bool matches_start(struct protocol_context *ctx, const struct rule *rule,
                          const struct ddnet_speech *speech, size_t len)
{
    char typed[DDNET_BODY_READ_MAX + sizeof DDNET_WHISPER_COMMAND];

    snprintf(typed, sizeof typed, DDNET_WHISPER_COMMAND "%.*s", (int)len, speech->line);
    /* A rule against whispers looks for 0.6's command. */
    return ddnet_rule_matches_text(ctx, rule, typed + strlen(DDNET_WHISPER_COMMAND)) ||
           (speech->is_whisper && ddnet_rule_matches_text(ctx, rule, typed));
}

bool ddnet_rule_matches(struct protocol_context *ctx, const struct rule *rule,
                        enum direction direction, const struct ddnet_message *message)
{
    bool is_its_kind = rule->message == message->kind ||
                       (rule->message == DDNET_CL_SAY && ddnet_is_speech(message->kind));
    struct ddnet_speech speech;
    struct ddnet_cut cut;
    size_t len;

    if (!is_its_kind || !rule->directions[direction] ||
        !rule_covers_route(rule, ctx->route->spec->name))
        return false;
    if (!rule_reads_text(rule))
        return true;
    if (!ddnet_speech_read(message, &speech))
        return false;
    len = strlen(speech.line);
    cut = ddnet_cut_of(ctx, message, &speech);
    return matches_start(ctx, rule, &speech, len) ||
           (cut.most < len && matches_start(ctx, rule, &speech, cut.most)) ||
           (cut.least < cut.most && matches_start(ctx, rule, &speech, cut.least));
}
