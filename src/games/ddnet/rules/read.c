#include "games/ddnet/rules/read.h"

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

static const char *const action_names[] = {
    [RULE_LOG] = "log",           [RULE_DROP] = "drop",     [RULE_REPLACE] = "replace",
    [RULE_REDIRECT] = "redirect", [RULE_NOTICE] = "notice", [RULE_MASK] = "mask",
};

/* The one key of an action that is a table. */
static const char *const argument_keys[ARRAY_LEN(action_names)] = {
    [RULE_REPLACE] = "text",
    [RULE_REDIRECT] = "to",
    [RULE_NOTICE] = "text",
};

/* One rule being read. */
struct reading {
    const struct route_set *routes;
    const struct source *file;
    const struct toml_value *table;
    struct rule *rule;
    struct error *err;
};

static bool copy_string(const struct reading *r, const struct toml_value *value, char **out)
{
    if (!source_expect(r->file, value, TOML_STRING))
        return false;
    *out = strdup(value->text);
    return *out || error_no_memory(r->err);
}

static bool read_name(const struct reading *r, const struct rule_set *set, size_t index)
{
    const struct toml_value *name = toml_get(r->table, "name");
    char fallback[sizeof "rule 18446744073709551615"];

    if (!name) {
        snprintf(fallback, sizeof fallback, "rule %zu", index + 1);
        r->rule->name = strdup(fallback);
        return r->rule->name || error_no_memory(r->err);
    }
    if (!copy_string(r, name, &r->rule->name))
        return false;
    for (size_t i = 0; i < index; i++)
        if (strcmp(set->rules[i].name, name->text) == 0)
            return source_refuse(r->file, name,
                                 "\"%.100s\" is a duplicate (give each rule its own name)",
                                 name->text);
    return true;
}

static bool read_message(const struct reading *r)
{
    const struct toml_value *message = source_require(r->file, r->table, "message", TOML_STRING);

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
                         ddnet_message_name(r->rule->message), direction_names[index],
                         direction_names[index == UP ? DOWN : UP]);
}

static bool need_text(const struct reading *r, const struct toml_value *value)
{
    return ddnet_message_has_text(r->rule->message) ||
           source_refuse(r->file, value, "%s has no text (use a message that has, such as SV_CHAT)",
                         ddnet_message_name(r->rule->message));
}

static bool read_contains(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "contains");

    return !value || (copy_string(r, value, &r->rule->contains) && need_text(r, value));
}

static bool read_matches(const struct reading *r)
{
    const struct toml_value *value = toml_get(r->table, "matches");
    struct error reason;

    if (!value)
        return true;
    if (!source_expect(r->file, value, TOML_STRING) || !need_text(r, value))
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
    if (!source_expect(r->file, value, TOML_STRING) || !need_text(r, value))
        return false;
    path = source_path(r->file, value->text);
    r->rule->words = path ? word_list_read(path, r->err) : NULL;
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

static bool read_text_conditions(const struct reading *r)
{
    return read_contains(r) && read_matches(r) && read_words(r) && read_fold(r);
}

/* NULL on failure, for a name that no DDNet route has. */
static const struct route_spec *find_route(const struct route_set *set, const struct source *file,
                                           const struct toml_value *name)
{
    struct nearest nearest = { .typed = name->text };

    if (!source_expect(file, name, TOML_STRING))
        return NULL;
    for (size_t i = 0; i < set->count; i++) {
        const struct route_spec *route = set->routes[i];

        nearest_offer(&nearest, route->name);
        if (strcmp(route->name, name->text) != 0)
            continue;
        if (game_is_played(&ddnet_game, route->game))
            return route;
        source_refuse(file, name, "the route \"%s\" has the protocol \"%s\" (use auto or ddnet)",
                      route->name, route->game->name);
        return NULL;
    }
    if (nearest.best)
        source_refuse(file, name, "there is no route \"%.100s\" (did you mean \"%s\"?)", name->text,
                      nearest.best);
    else
        source_refuse(file, name, "there is no route \"%.100s\" (add a [[route]] of that name)",
                      name->text);
    return NULL;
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
        const struct route_spec *route = find_route(r->routes, r->file, name);

        if (!route)
            return false;
        memcpy(rule->routes[rule->route_count++], route->name, sizeof route->name);
    }
    return true;
}

static bool read_argument(const struct reading *r, const struct toml_value *table)
{
    const char *const *key = &argument_keys[r->rule->action];
    const struct toml_value *argument;

    if (!source_expect_table(r->file, table, key, 1))
        return false;
    argument = source_require(r->file, table, *key, TOML_STRING);
    if (!argument || !copy_string(r, argument, &r->rule->argument))
        return false;
    if (r->rule->action == RULE_REDIRECT)
        return find_route(r->routes, r->file, argument) != NULL;
    return r->rule->action != RULE_REPLACE || need_text(r, table);
}

static bool read_action(const struct reading *r)
{
    const struct toml_value *action = toml_get(r->table, "action");
    bool is_table = action && action->type == TOML_TABLE && action->count == 1;
    const char *name;
    size_t index;

    if (!action)
        return source_refuse(r->file, r->table, "\"action\" is missing (such as \"log\")");
    if (!is_table && action->type != TOML_STRING)
        return source_refuse(r->file, action,
                             "expected one action, such as \"drop\" or { notice = { text = "
                             "\"hello\" } } (write a rule for each)");
    name = is_table ? action->first->key : action->text;
    if (!parse_choice(name, action_names, ARRAY_LEN(action_names), &index, r->err))
        return source_blame(r->file, action->key,
                            is_table ? action->first->key_place : action->place);
    r->rule->action = (enum rule_action)index;
    if (index == RULE_MASK && !rule_reads_text(r->rule))
        return source_refuse(r->file, action,
                             "there is nothing to mask (add words, contains or matches)");
    if (!argument_keys[index])
        return !is_table ||
               source_refuse(r->file, action, "\"%s\" takes nothing (write action = \"%s\")", name,
                             action_names[index]);
    if (is_table)
        return read_argument(r, action->first);
    return source_refuse(r->file, action, "\"%s\" needs more (write { %s = { %s = \"...\" } })",
                         name, action_names[index], argument_keys[index]);
}

bool ddnet_rules_read(const struct route_set *routes)
{
    static const char *const keys[] = { "name",  "direction", "message", "contains", "matches",
                                        "words", "fold",      "routes",  "action" };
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
            !read_text_conditions(&r) || !read_routes(&r) || !read_action(&r))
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
