#include "store/history_format.h"

#include "base/json.h"
#include "base/parse.h"
#include "store/fields.h"

#include <stdlib.h>
#include <string.h>

static void write_entry(struct writer *w, const void *item)
{
    const struct history_entry *entry = item;
    const struct history_facts *facts = &entry->facts;

    json_write_text(w, "id", history_id_text(facts->place.id).text);
    field_write_time(w, "at_ms", facts->place.at_ms);
    json_write_text(w, "share", history_share_names[facts->share]);
    json_write_text(w, "action", command_types[facts->action].name);
    if (facts->has_target)
        json_write_text(w, "ip", span_text(&facts->target).text);
    field_write_names(w, &entry->names);
    json_write_int(w, "count", facts->count);
    if (facts->until_ms)
        field_write_end(w, "until_ms", facts->until_ms);
    field_write_text(w, "instance", entry->instance);
    field_write_text(w, "route", entry->route);
    field_write_text(w, "destination", entry->destination);
    field_write_text(w, "reason", entry->reason);
    field_write_text(w, "by", entry->by);
    field_write_rank(w, entry->login, facts->level);
}

bool history_parse_id(const char *text, uint64_t *id, struct error *err)
{
    size_t len = sizeof(struct history_id_text) - 1;

    if (strspn(text, "0123456789abcdefABCDEF") != len || text[len])
        return error_set(err, "\"%.100s\" is not an entry's id (use its %zu hex digits)", text,
                         len);
    *id = strtoull(text, NULL, 16);
    return true;
}

bool history_action_named(const char *name, enum command_kind *out)
{
    for (*out = 0; *out < COMMAND_KINDS; ++*out)
        if (history_keeps(*out) && strcmp(name, command_types[*out].name) == 0)
            return true;
    return false;
}

static bool read_action(const json_t *object, enum command_kind *out, struct error *err)
{
    const char *action = field_required(object, "action", err);

    return action && (history_action_named(action, out) ||
                      error_set(err, "the action \"%.100s\" is not known", action));
}

static bool read_facts(const json_t *object, struct history_facts *out, struct error *err)
{
    const char *id = field_required(object, "id", err);
    const char *share = id ? field_required(object, "share", err) : NULL;
    const char *ip;
    size_t index;

    if (!share || !history_parse_id(id, &out->place.id, err))
        return false;
    if (!parse_choice(share, history_share_names, HISTORY_SHARES, &index, err))
        return error_prefix(err, "share ");
    out->share = (enum history_share)index;
    if (!json_member(object, "at_ms"))
        return error_set(err, "\"at_ms\" is missing");
    out->has_target = json_member(object, "ip") != NULL;
    if (out->has_target &&
        (!(ip = field_required(object, "ip", err)) || !span_parse(ip, &out->target, err)))
        return false;
    return read_action(object, &out->action, err) &&
           field_number(object, "at_ms", 0, TIME_MS_MAX, &out->place.at_ms, err) &&
           field_number(object, "until_ms", 1, TIME_MS_MAX, &out->until_ms, err) &&
           field_number(object, "count", 0, INT64_MAX, &out->count, err);
}

static bool read_entry(const json_t *object, struct history_entry *out, struct error *err)
{
    *out = (struct history_entry){ 0 };
    return read_facts(object, &out->facts, err) && field_names(object, &out->names, err) &&
           field_text(object, "instance", out->instance, sizeof out->instance, err) &&
           field_text(object, "route", out->route, sizeof out->route, err) &&
           field_text(object, "destination", out->destination, sizeof out->destination, err) &&
           field_text(object, "reason", out->reason, sizeof out->reason, err) &&
           field_text(object, "by", out->by, sizeof out->by, err) &&
           field_rank(object, out->login, &out->facts.level, err);
}

void history_write_message(struct writer *w, const struct history_entry *entry)
{
    json_write_begin(w);
    json_write_count(w, "version", FORMAT_VERSION);
    write_entry(w, entry);
    json_write_end(w);
}

bool history_read_message(const char *text, size_t len, struct history_entry *out,
                          struct error *err)
{
    json_auto_t *object = fields_parse(text, len, NULL, err);

    return object && fields_check_version(object, err) && read_entry(object, out, err);
}

static bool apply(void *history, const json_t *line, int64_t now_ms, struct error *err)
{
    struct history_record *added;
    struct history_entry entry;

    return read_entry(line, &entry, err) &&
           (history_add(history, &entry, now_ms, &added) || error_no_memory(err));
}

static void expire(void *history, int64_t now_ms)
{
    history_expire(history, now_ms);
}

/* Oldest first in each share, which is the order that loads fastest. */
static void each(void *table, journal_visit *visit, void *arg)
{
    const struct history *history = table;
    struct history_entry entry;

    for (size_t share = 0; share < HISTORY_SHARES; share++) {
        for (size_t i = 0; i < history->shelves[share].count; i++) {
            history_unpack(history->shelves[share].records[i], &entry);
            visit(arg, &entry);
        }
    }
}

const struct journal_format history_files = {
    .name = "midlane history",
    .snapshot_file = "history.jsonl",
    .journal_file = "history.journal",
    .unsaved_warning = "cannot save the history; trying again",
    .item_size = sizeof(struct history_entry),
    .apply = apply,
    .expire = expire,
    .each = each,
    .write = write_entry,
};
