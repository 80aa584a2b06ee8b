#include "games/ddnet/rules/read_action.h"

#include "games/ddnet/wire/message.h"

#include <inttypes.h>

enum { MUTE_SECONDS_MAX = 10 * 365 * 24 * 60 * 60 };

typedef bool table_reader(const struct reading *r, const struct toml_value *table);

/* The table's one key, which is a string. NULL on failure. */
static const struct toml_value *read_argument(const struct reading *r,
                                              const struct toml_value *table, const char *key)
{
    const struct toml_value *argument;

    if (!source_expect_table(r->file, table, &key, 1))
        return NULL;
    argument = source_require(r->file, table, key, TOML_STRING);
    return argument && reading_copy(r, argument, &r->rule->argument) ? argument : NULL;
}

static bool read_notice(const struct reading *r, const struct toml_value *table)
{
    return read_argument(r, table, "text") != NULL;
}

static bool read_replace(const struct reading *r, const struct toml_value *table)
{
    const struct rule_subject_type *subject = &rule_subjects[r->rule->subject];
    const struct toml_value *text = read_argument(r, table, "text");

    if (text && r->rule->subject != RULE_ON_MESSAGE && text->len > subject->max_len)
        return source_refuse(r->file, text, "a %s has at most %zu bytes, and this has %zu",
                             subject->name, subject->max_len, text->len);
    return text && reading_need_text(r, table);
}

static bool read_redirect(const struct reading *r, const struct toml_value *table)
{
    const struct toml_value *to = read_argument(r, table, "to");

    if (!to || !reading_find_route(r, to))
        return false;
    return r->rule->subject == RULE_ON_MESSAGE || !rule_covers_route(r->rule, to->text) ||
           source_refuse(r->file, to,
                         "the %s would match again on arriving at \"%s\" (give the rule `routes`, "
                         "without that one)",
                         rule_message_name(r->rule), to->text);
}

static bool read_reason(const struct reading *r, const struct toml_value *table)
{
    const struct toml_value *reason = toml_get(table, "reason");

    return !reason || (reading_copy(r, reason, &r->rule->argument) &&
                       (reason->len <= REASON_MAX ||
                        source_refuse(r->file, reason, "it is longer than the limit of %d bytes",
                                      REASON_MAX)));
}

static bool read_kick(const struct reading *r, const struct toml_value *table)
{
    static const char *const keys[] = { "reason" };

    return source_expect_table(r->file, table, keys, ARRAY_LEN(keys)) && read_reason(r, table);
}

static bool read_mute(const struct reading *r, const struct toml_value *table)
{
    static const char *const keys[] = { "seconds", "reason" };
    const struct toml_value *seconds;

    if (!source_expect_table(r->file, table, keys, ARRAY_LEN(keys)) ||
        !(seconds = source_require(r->file, table, "seconds", TOML_INTEGER)))
        return false;
    if (seconds->integer < 0 || seconds->integer > MUTE_SECONDS_MAX)
        return source_refuse(r->file, seconds, "%" PRId64 " is not from 0 (until lifted) to %d",
                             seconds->integer, MUTE_SECONDS_MAX);
    r->rule->seconds = (uint32_t)seconds->integer;
    return read_reason(r, table);
}

/* The actions that may be a table. Those with an example must be one. */
static const struct {
    table_reader *read;
    const char *example;
} tables[RULE_ACTIONS] = {
    [RULE_REPLACE] = { read_replace, "text = \"...\"" },
    [RULE_REDIRECT] = { read_redirect, "to = \"...\"" },
    [RULE_NOTICE] = { read_notice, "text = \"...\"" },
    [RULE_MUTE] = { read_mute, "seconds = 60, reason = \"...\"" },
    [RULE_KICK] = { read_kick },
};

static bool check_suits(const struct reading *r, const struct toml_value *action)
{
    struct rule *rule = r->rule;

    if (rule->action == RULE_MASK && !rule_reads_text(rule))
        return source_refuse(r->file, action,
                             "there is nothing to mask (add words, contains or matches)");
    if (!rule_punishes(rule))
        return true;
    rule->directions[DOWN] = false;
    return (rule->directions[UP] && ddnet_message_travels(rule->message, UP)) ||
           source_refuse(r->file, action,
                         "this would %s whoever receives %s (use a message that the player sends, "
                         "such as cl_say)",
                         rule_action_names[rule->action], rule_message_name(rule));
}

bool rule_read_action(const struct reading *r)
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
    if (!parse_choice(name, rule_action_names, RULE_ACTIONS, &index, r->err))
        return source_blame(r->file, action->key,
                            is_table ? action->first->key_place : action->place);
    r->rule->action = (enum rule_action)index;
    if (is_table && !tables[index].read)
        return source_refuse(r->file, action, "\"%s\" takes nothing (write action = \"%s\")", name,
                             rule_action_names[index]);
    if (!is_table && tables[index].example)
        return source_refuse(r->file, action, "\"%s\" needs more (write { %s = { %s } })", name,
                             rule_action_names[index], tables[index].example);
    return (!is_table || tables[index].read(r, action->first)) && check_suits(r, action);
}
