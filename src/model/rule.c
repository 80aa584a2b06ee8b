#include "model/rule.h"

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

bool rule_covers_route(const struct rule *rule, const char *route)
{
    for (size_t i = 0; i < rule->route_count; i++)
        if (strcmp(rule->routes[i], route) == 0)
            return true;
    return rule->route_count == 0;
}
