#include "games/ddnet/rules/rule.h"

#include "games/ddnet/rules/fold_pattern.h"
#include "games/ddnet/rules/hits.h"
#include "games/ddnet/rules/words.h"
#include "games/ddnet/wire/message.h"
#include "moderation/names.h"

#include <stdlib.h>
#include <string.h>

enum { FOLDED_PATTERN_MAX_BYTES = 256 << 10, CLAN_MAX = 11 };

const char *const rule_action_names[RULE_ACTIONS] = {
    [RULE_LOG] = "log",           [RULE_DROP] = "drop",     [RULE_REPLACE] = "replace",
    [RULE_REDIRECT] = "redirect", [RULE_NOTICE] = "notice", [RULE_MUTE] = "mute",
    [RULE_KICK] = "kick",         [RULE_MASK] = "mask",
};

const struct rule_subject_type rule_subjects[RULE_SUBJECTS] = {
    [RULE_ON_NAME] = { "name", GAME_NAME_MAX, "nameless tee" },
    [RULE_ON_CLAN] = { "clan", CLAN_MAX, "" },
};

struct rule_set *rule_set_new(size_t count)
{
    struct rule_set *set = calloc(1, sizeof *set + count * sizeof(struct rule));

    if (set)
        set->count = count;
    return rule_set_ref(set);
}

struct rule_set *rule_set_ref(struct rule_set *set)
{
    if (set)
        set->refs++;
    return set;
}

void rule_set_unref(struct rule_set *set)
{
    if (!set || --set->refs > 0)
        return;
    for (size_t i = 0; i < set->count; i++) {
        free(set->rules[i].name);
        rule_hits_unref(set->rules[i].hits);
        free(set->rules[i].contains);
        pcre2_code_free(set->rules[i].matches);
        word_list_free(set->rules[i].words);
        free(set->rules[i].folded_contains);
        pcre2_code_free(set->rules[i].folded_matches);
        free(set->rules[i].routes);
        free(set->rules[i].argument);
    }
    free(set);
}

const struct rule *rule_set_find(const struct rule_set *set, uint64_t id)
{
    for (size_t i = 0; set && i < set->count; i++)
        if (set->rules[i].id == id)
            return &set->rules[i];
    return NULL;
}

static pcre2_code *compile(const char *pattern, size_t len, uint32_t more_options,
                           struct error *err)
{
    /*
     * With UCP, \w and \b know the letters of every script. Players' text need not be UTF-8, and
     * \C could stop a match inside a character.
     */
    const uint32_t options =
        PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    PCRE2_UCHAR reason[128];
    PCRE2_SIZE offset;
    int code;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, len, options | more_options | PCRE2_AUTO_CALLOUT, &code,
                      &offset, NULL);

    /* The callouts, by which a search counts its work, take room that a huge pattern may lack. */
    if (!compiled && code == PCRE2_ERROR_PATTERN_TOO_LARGE)
        compiled =
            pcre2_compile((PCRE2_SPTR)pattern, len, options | more_options, &code, &offset, NULL);
    if (compiled)
        return compiled;
    pcre2_get_error_message(code, reason, sizeof reason);
    error_set(err, "%s, at byte %zu", (const char *)reason, offset);
    return NULL;
}

bool rule_compile(struct rule *rule, const char *pattern, size_t len, struct error *err)
{
    rule->matches = compile(pattern, len, 0, err);
    return rule->matches != NULL;
}

static bool fold_contains(struct rule *rule, struct error *err)
{
    struct folded folded;

    if (strlen(rule->contains) > FOLD_TEXT_MAX)
        return error_set(err, "\"contains\" is longer than any message");
    fold_text(&folded, rule->contains, FOLD_PLAIN);
    if (folded.len == 0)
        return error_set(err, "nothing is left of \"contains\" once it is folded");
    rule->folded_contains = strdup(folded.text);
    return rule->folded_contains || error_no_memory(err);
}

static bool fold_matches(struct rule *rule, const char *pattern, struct error *err)
{
    char *folded = malloc(FOLDED_PATTERN_MAX_BYTES);
    struct writer w;

    if (!folded)
        return error_no_memory(err);
    w = writer_of(folded, FOLDED_PATTERN_MAX_BYTES);
    fold_pattern(&w, pattern);
    if (w.full)
        error_set(err, "it grows too long");
    else
        rule->folded_matches = compile(folded, w.len, PCRE2_CASELESS, err);
    free(folded);
    return rule->folded_matches || error_prefix(err, "the pattern cannot be folded: ");
}

bool rule_fold(struct rule *rule, const char *pattern, struct error *err)
{
    rule->folds = true;
    return (!rule->contains || fold_contains(rule, err)) &&
           (!pattern || fold_matches(rule, pattern, err));
}

const char *rule_message_name(const struct rule *rule)
{
    return rule->subject == RULE_ON_MESSAGE ? ddnet_message_name(rule->message)
                                            : rule_subjects[rule->subject].name;
}

bool rule_covers_route(const struct rule *rule, const char *route)
{
    for (size_t i = 0; i < rule->route_count; i++)
        if (strcmp(rule->routes[i], route) == 0)
            return true;
    return rule->route_count == 0;
}
