#include "games/ddnet/rules/names.h"

#include "base/text.h"
#include "games/ddnet/moderation/name_rule.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/rules/act.h"
#include "games/ddnet/rules/match.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/rules/rewrite.h"

#include <string.h>

/* A name or clan as a DDNet server would show it. */
struct shown {
    char text[GAME_NAME_MAX + 1];
};

static struct shown shown_of(enum rule_subject subject, const char *text)
{
    struct shown shown;

    ddnet_name_rule.trim(shown.text, text);
    shown.text[utf8_cut(shown.text, strlen(shown.text), rule_subjects[subject].max_len)] = 0;
    return shown;
}

/* NULL if the message sets none. */
static const char *text_in(const struct ddnet_message *message, enum rule_subject subject)
{
    struct ddnet_value value;

    if ((message->kind != DDNET_CL_STARTINFO && message->kind != DDNET_CL_CHANGEINFO) ||
        !ddnet_message_field(message, rule_subjects[subject].name, &value))
        return NULL;
    return (const char *)value.bytes;
}

/* Cutting can make a word of what was none, and Teeworlds' own server cuts less. */
static bool matches(struct protocol_context *ctx, const struct rule *rule, const char *text)
{
    struct shown shown = shown_of(rule->subject, text);

    return rule_covers_route(rule, ctx->route->spec->name) &&
           (ddnet_rule_matches_text(ctx, rule, text) ||
            (strcmp(shown.text, text) != 0 && ddnet_rule_matches_text(ctx, rule, shown.text)));
}

/* A client asks again each second for what it did not get, and that is still one request. */
static uint64_t number_request(struct ddnet_request_count *requests, const char *text)
{
    struct shown shown = shown_of(RULE_ON_NAME, text);

    if (requests->count == 0 || strcmp(requests->last, shown.text) != 0)
        requests->count++;
    memcpy(requests->last, shown.text, sizeof requests->last);
    return requests->count;
}

static bool is_new_to(struct protocol_context *ctx, const struct rule *rule, uint64_t request)
{
    struct rule_memory *memory = ddnet_rule_memory(ctx, rule);
    bool is_new = !memory || memory->request != request;

    if (memory)
        memory->request = request;
    return is_new;
}

/* Without the message a client would never finish joining, so only the name or clan is dropped. */
static void keep_former(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit, const char *text)
{
    const struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    const char *former = NULL;

    if (naming->request) {
        struct ddnet_message request = ddnet_naming_last_request(naming);

        former = text_in(&request, rule->subject);
    }
    if (!former || (rule_reads_text(rule) && matches(ctx, rule, former)))
        former = rule_subjects[rule->subject].fallback;
    ddnet_edit_replace(edit, text, former);
}

static void mask(struct protocol_context *ctx, const struct rule *rule, struct ddnet_edit *edit,
                 const char *text)
{
    char masked[DDNET_BODY_READ_MAX + 1];
    struct writer w = writer_of(masked, sizeof masked);
    size_t kept = utf8_cut(text, strlen(text),
                           ddnet_leading_blanks(text) + rule_subjects[rule->subject].max_len);
    struct shown shown = shown_of(rule->subject, ddnet_rule_mask_text(ctx, rule, text, kept, &w));

    if (ddnet_rule_matches_text(ctx, rule, shown.text)) {
        w = writer_of(masked, sizeof masked);
        ddnet_rule_mask_text(ctx, rule, shown.text, strlen(shown.text), &w);
    }
    ddnet_edit_replace(edit, text, masked);
}

bool ddnet_name_rules_judge(struct protocol_context *ctx, struct ddnet_edit *edit,
                            enum rule_subject subject)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;
    struct ddnet_player *player = ddnet_player_of(ctx);
    const char *text = text_in(&edit->message, subject);
    uint64_t request;

    if (!text)
        return true;
    request = number_request(
        subject == RULE_ON_NAME ? &player->conduct.names : &player->conduct.clans, text);
    for (size_t i = 0; set && i < set->count; i++) {
        const struct rule *rule = &set->rules[i];
        bool is_new;

        if (rule->subject != subject || !matches(ctx, rule, text))
            continue;
        is_new = is_new_to(ctx, rule, request);
        if (rule->over_count && !ddnet_rule_is_over(ctx, rule, text, is_new))
            continue;
        /* So that the history can say who was kicked. */
        if (rule->action == RULE_KICK && !player->naming.granted[0])
            ddnet_name_rule.trim(player->naming.granted, text_in(&edit->message, RULE_ON_NAME));
        if (is_new || rule->action == RULE_KICK)
            ddnet_rule_act(ctx, rule, UP, rule_subjects[subject].name, text);
        if (rule->action == RULE_KICK)
            return false;
        if (rule_drops(rule)) {
            keep_former(ctx, rule, edit, text);
            break;
        }
        if (rule->action == RULE_REPLACE)
            ddnet_edit_replace(edit, text, rule->argument);
        else if (rule->action == RULE_MASK)
            mask(ctx, rule, edit, text);
        text = text_in(&edit->message, subject);
    }
    return true;
}

bool ddnet_name_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    return ddnet_name_rules_judge(ctx, edit, RULE_ON_NAME) &&
           ddnet_name_rules_judge(ctx, edit, RULE_ON_CLAN);
}

bool ddnet_name_rules_would_change(struct protocol_context *ctx,
                                   const struct ddnet_message *message)
{
    const struct rule_set *set = ddnet_settings_of(ctx->route->spec)->rules;

    for (size_t i = 0; set && text_in(message, RULE_ON_NAME) && i < set->count; i++) {
        const struct rule *rule = &set->rules[i];
        const char *text =
            rule->subject == RULE_ON_MESSAGE ? NULL : text_in(message, rule->subject);

        if (text && (rule_drops(rule) || rule_rewrites(rule)) && matches(ctx, rule, text))
            return true;
    }
    return false;
}
