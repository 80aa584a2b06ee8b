#include "games/ddnet/rules/read.h"

#include "base/log.h"
#include "games/ddnet/rules/hits.h"
#include "games/ddnet/rules/memory.h"
#include "games/ddnet/rules/read_action.h"
#include "games/ddnet/rules/words.h"
#include "games/ddnet/wire/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RULES_MAX = 1024, PATTERN_MAX_BYTES = 4096 };

static const char *const direction_names[] = {
    [UP] = "client->server",
    [DOWN] = "server->client",
    [DIRECTIONS] = "both",
};

static bool is_name_taken(const struct rule_set *set, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(set->rules[i].name, name) == 0)
            return true;
    return false;
}

static bool read_name(const struct reading *r, const struct rule_set *set, size_t index)
{
    const struct toml_value *name = toml_get(r->table, "name");
    char fallback[sizeof "rule 18446744073709551615 (4294967295)"];

    if (!rule_identify(set, r->rule, r->table))
        return error_no_memory(r->err);
    if (!name) {
        snprintf(fallback, sizeof fallback, "rule %zu", index + 1);
        /* Prometheus refuses two series of one name. */
        for (unsigned copy = 2; is_name_taken(set, index, fallback); copy++)
            snprintf(fallback, sizeof fallback, "rule %zu (%u)", index + 1, copy);
        r->rule->name = strdup(fallback);
        return r->rule->name || error_no_memory(r->err);
    }
    return reading_copy(r, name, &r->rule->name) &&
           (!is_name_taken(set, index, name->text) ||
            source_refuse(r->file, name, "\"%.100s\" is a duplicate (give each rule its own name)",
                          name->text));
}

static bool read_message(const struct reading *r)
{
    const struct toml_value *message = source_require(r->file, r->table, "message", TOML_STRING);

    for (enum rule_subject subject = RULE_ON_NAME; message && subject < RULE_SUBJECTS; subject++) {
        if (strcasecmp(message->text, rule_subjects[subject].name) != 0)
            continue;
        r->rule->subject = subject;
        r->rule->message = DDNET_CL_STARTINFO;
        return true;
    }
    return message && (ddnet_message_parse(message->text, &r->rule->message, r->err) ||
                       source_blame(r->file, message->key, message->place));
}

static bool read_direction(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "direction");
    size_t index = DIRECTIONS;

    if (value && !source_expect(r->file, value, TOML_STRING))
        return false;
    if (value &&
        !parse_choice(value->text, direction_names, ARRAY_LEN(direction_names), &index, r->err))
        return source_blame(r->file, value->key, value->place);
    r->rule->directions[UP] = index != DOWN;
    r->rule->directions[DOWN] = index != UP;
    if (index == DIRECTIONS || ddnet_message_travels(r->rule->message, (enum direction)index))
        return true;
    return source_refuse(r->file, value, "%s never travels \"%s\" (use \"%s\")",
                         rule_message_name(r->rule), direction_names[index],
                         direction_names[index == UP ? DOWN : UP]);
}

static bool read_contains(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "contains");

    return !value || (reading_copy(r, value, &r->rule->contains) && reading_need_text(r, value));
}

static bool read_matches(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "matches");
    struct error reason;

    if (!value)
        return true;
    if (!source_expect(r->file, value, TOML_STRING) || !reading_need_text(r, value))
        return false;
    if (value->len > PATTERN_MAX_BYTES)
        return source_refuse(r->file, value, "the pattern is longer than the limit of %d bytes",
                             PATTERN_MAX_BYTES);
    return rule_compile(r->rule, value->text, value->len, &reason) ||
           source_refuse(r->file, value, "\"%.100s\" is not a regular expression (%s)", value->text,
                         reason.text);
}

static bool read_words(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "words");
    char *path;

    if (!value)
        return true;
    if (value->type == TOML_ARRAY)
        return source_refuse(r->file, value, "expected a file's name (put the words in that file)");
    if (!source_expect(r->file, value, TOML_STRING) || !reading_need_text(r, value))
        return false;
    path = source_path(r->file, value->text);
    r->rule->words = path ? word_list_read(path, r->err) : NULL;
    if (r->rule->words && word_list_is_empty(r->rule->words))
        log_warn("the word list is empty, so its rule matches nothing", FIELD_TEXT("file", path),
                 FIELD_TEXT("rule", r->rule->name));
    free(path);
    return r->rule->words || source_blame(r->file, value->key, value->place);
}

static bool read_fold(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "fold");
    const struct toml_value *pattern = toml_get(r->table, "matches");

    if (!value)
        return true;
    if (!source_expect(r->file, value, TOML_BOOLEAN))
        return false;
    if (!value->boolean)
        return !r->rule->words || r->rule->contains || pattern ||
               source_refuse(r->file, value,
                             "\"words\" always folds (use \"matches\" for exact text)");
    if (!rule_reads_text(r->rule))
        return source_refuse(r->file, value, "there is nothing to fold (add contains or matches)");
    return rule_fold(r->rule, pattern ? pattern->text : NULL, r->err) ||
           source_blame(r->file, value->key, value->place);
}

static bool read_routes(const struct reading *r)
{
    const struct toml_value *list = toml_get(r->table, "routes");
    struct rule *rule = r->rule;

    if (!list)
        return true;
    if (!source_next(list, NULL))
        return source_refuse(r->file, list, "the list is empty (leave it out for every route)");
    if (list->count > ROUTES_MAX)
        return source_refuse(r->file, list, "the list is longer than the limit of %d", ROUTES_MAX);
    rule->routes = calloc(MAX(list->count, 1), sizeof *rule->routes);
    if (!rule->routes)
        return error_no_memory(r->err);
    for (const struct toml_value *name = NULL; (name = source_next(list, name));) {
        const struct route_spec *route = reading_find_route(r, name);

        if (!route)
            return false;
        memcpy(rule->routes[rule->route_count++], route->name, sizeof route->name);
    }
    return true;
}

static bool read_rate(const struct reading *r, const struct rule_set *set)
{
    const struct toml_value *over = toml_get(r->table, "over");
    const struct toml_value *repeats = toml_get(r->table, "repeats");
    size_t rates = 0;

    if (repeats && !source_expect(r->file, repeats, TOML_BOOLEAN))
        return false;
    r->rule->repeats = repeats && repeats->boolean;
    if (r->rule->repeats && !reading_need_text(r, repeats))
        return false;
    if (!over)
        return !r->rule->repeats ||
               source_refuse(r->file, repeats, "how many is not said (add over = \"3 in 30s\")");
    if (over->type != TOML_STRING)
        return source_refuse(r->file, over, "expected a rate (such as \"5 in 10s\")");
    if (!rule_parse_rate(r->rule, over->text, r->err))
        return source_blame(r->file, over->key, over->place);
    for (const struct rule *rule = set->rules; rule <= r->rule; rule++)
        rates += rule->over_count > 0;
    return rates <= RULE_RATES_MAX ||
           source_refuse(r->file, over, "at most %d rules can have a rate", RULE_RATES_MAX);
}

bool ddnet_rules_read(const struct route_set *routes)
{
    static const char *const keys[] = { "name",    "direction", "message", "contains",
                                        "matches", "words",     "fold",    "over",
                                        "repeats", "routes",    "action" };
    const struct toml_value *tables = toml_get(routes->top, "rule");
    const struct source *file = routes->file;
    struct rule_set *set;
    size_t index = 0;

    if (!source_expect_tables(file, tables, RULES_MAX))
        return false;
    if (!tables || tables->count == 0)
        return true;
    set = rule_set_new(tables->count);
    if (!set)
        return error_no_memory(file->fault->err);
    ddnet_settings_of(routes->defaults)->rules = set;
    TOML_EACH (table, tables) {
        const struct reading r = { routes, file, table, &set->rules[index], file->fault->err };

        if (!source_expect_table(file, table, keys, ARRAY_LEN(keys)) ||
            !read_name(&r, set, index++) || !read_message(&r) || !read_direction(&r) ||
            !read_contains(&r) || !read_matches(&r) || !read_words(&r) || !read_fold(&r) ||
            !read_rate(&r, set) || !read_routes(&r) || !rule_read_action(&r))
            return false;
    }
    for (size_t i = 0; i < routes->count; i++)
        ddnet_settings_of(routes->routes[i])->rules = rule_set_ref(set);
    return true;
}

static void clear_rules(void *field)
{
    rule_set_unref(*(struct rule_set **)field);
}

static bool retain_rules(void *field)
{
    rule_set_ref(*(struct rule_set **)field);
    return true;
}

const struct option_type ddnet_type_rules = { SHAPE_TABLE, .clear = clear_rules,
                                              .retain = retain_rules };
