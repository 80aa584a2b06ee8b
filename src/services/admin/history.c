#include "services/admin/history.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/parse.h"
#include "services/admin/lookup.h"
#include "services/admin/sanctions.h"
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

    /* clang-format off */
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
        "id", history_id_text(facts->place.id).text,
        "at", time_text(facts->place.at_ms).text,
        "action", command_types[facts->action].name,
        "ip", json_text(facts->has_target ? span_text(&facts->target).text : NULL),
        "names", admin_names_json(&entry->names),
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

static bool read_word(struct http_call *call, const char *field, const char **word)
{
    *word = http_query(call, field);
    return !*word || (**word && strlen(*word) <= ACTOR_MAX) ||
           http_fail_field(call, 400, field, "%s: use 1 to %d bytes", field, ACTOR_MAX);
}

static bool read_limit(struct http_call *call, uint64_t *limit)
{
    const char *text = http_query(call, "limit");
    struct error err;

    return !text || parse_number(text, 1, UINT32_MAX, limit, &err) ||
           http_fail_field(call, 400, "limit", "limit: %s", err.text);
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
    struct history_filter filter = { .before = { INT64_MAX }, .limit = UINT64_MAX };
    struct history_search *search = &filter.search;

    if (!history)
        http_fail(call, 409, NO_HISTORY_TEXT);
    else if (admin_read_range(call, "ip", &search->has_target, &search->target) &&
             read_limit(call, &filter.limit) && read_word(call, "by", &search->by) &&
             read_word(call, "name", &search->name) && read_start(call, history, &filter))
        list_reply_history(admin->control, call, &filter, entry_json);
}
