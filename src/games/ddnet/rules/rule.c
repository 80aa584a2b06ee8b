#include "games/ddnet/rules/rule.h"

#include <stdlib.h>
#include <string.h>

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
        free(set->rules[i].contains);
        pcre2_code_free(set->rules[i].matches);
        free(set->rules[i].routes);
        free(set->rules[i].argument);
    }
    free(set);
}

bool rule_compile(struct rule *rule, const char *pattern, size_t len, struct error *err)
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

    rule->matches = pcre2_compile((PCRE2_SPTR)pattern, len, options, &code, &offset, NULL);
    if (rule->matches)
        return true;
    pcre2_get_error_message(code, reason, sizeof reason);
    return error_set(err, "%s, at byte %zu", (const char *)reason, offset);
}

bool rule_covers_route(const struct rule *rule, const char *route)
{
    for (size_t i = 0; i < rule->route_count; i++)
        if (strcmp(rule->routes[i], route) == 0)
            return true;
    return rule->route_count == 0;
}
