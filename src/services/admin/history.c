#include "services/admin/history.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/parse.h"
#include "base/text.h"
#include "services/lists.h"
#include "store/history_format.h"

#include <string.h>

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *entry_json(const struct history_entry *entry)
{
    const struct history_facts *facts = &entry->facts;
    json_t *names = json_array();

    for (const char *name = NULL; (name = name_list_next(&entry->names, name));)
        names = json_appended(names, json_text(name));
    /* clang-format off */
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
        "id", history_id_text(facts->place.id).text,
        "at", time_text(facts->place.at_ms).text,
        "action", command_types[facts->action].name,
        "ip", json_text(facts->has_target ? span_text(&facts->target).text : NULL),
        "names", names,
        "count", (json_int_t)facts->count,
        "until", json_text(facts->until_ms ? time_text(facts->until_ms).text : NULL),
        "instance", json_text(entry->instance),
        "route", text_or_null(entry->route),
        "destination", text_or_null(entry->destination),
        "reason", json_text(entry->reason),
        "by", json_text(entry->by),
        "login", text_or_null(entry->login),
        "level", json_text(level_name(facts->level)));
    /* clang-format on */
}

static bool read_word(struct http_call *call, const char *field, char out[ACTOR_MAX + 1])
{
    const char *text = http_query(call, field);

    return !text || (*text && text_copy(out, ACTOR_MAX + 1, text)) ||
           http_fail_field(call, 400, field, "%s: use 1 to %d bytes", field, ACTOR_MAX);
}

static bool read_start(struct http_call *call, const struct history *history,
                       struct history_filter *filter)
{
    const char *before = http_query(call, "before");
    const struct history_record *record;
    struct error err;
    uint64_t id;

    if (!before)
        return true;
    if (!history_parse_id(before, &id, &err))
        return http_fail_field(call, 400, "before", "before: %s", err.text);
    record = history_find(history, id);
    if (!record)
        return http_fail_field(call, 404, "before", "the history has no entry %s", before);
    filter->before = record->facts.place;
    return true;
}

void admin_list_history(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    const struct history *history = store_history(control_store(admin->control));
    const char *ip = http_query(call, "ip");
    const char *limit = http_query(call, "limit");
    struct history_filter filter = { .has_target = ip != NULL,
                                     .before = { INT64_MAX },
                                     .limit = UINT64_MAX };
    struct error err;

    if (!history)
        http_fail(call, 409, NO_HISTORY_TEXT);
    else if (ip && !command_parse_range(ip, &filter.target, &err))
        http_fail_field(call, 400, "ip", "ip: %s", err.text);
    else if (limit && !parse_number(limit, 1, UINT32_MAX, &filter.limit, &err))
        http_fail_field(call, 400, "limit", "limit: %s", err.text);
    else if (read_word(call, "by", filter.by) && read_word(call, "name", filter.name) &&
             read_start(call, history, &filter))
        list_reply_history(admin->control, call, &filter, entry_json);
}
