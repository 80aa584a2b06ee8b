#include "cli/ctl/history.h"

#include "base/json.h"
#include "base/parse.h"
#include "cli/ctl/answer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_LIMIT = 100, PAGE_ENTRIES = 2000 };

static void add_entry(struct ctl_table *table, const json_t *entry)
{
    const char *action = ctl_text(entry, "action");
    const char *destination = ctl_text(entry, "destination");
    const char *until = ctl_text(entry, "until");
    const char *login = ctl_text(entry, "login");
    const char *route = ctl_text(entry, "route");
    bool lasts = strcmp(action, "ban") == 0 || strcmp(action, "mute") == 0;

    ctl_table_printf(table, "%.19sZ", ctl_text(entry, "at")); /* Without the milliseconds. */
    ctl_table_text(table, ctl_text(entry, "instance"));
    ctl_table_printf(table, "%s%s%s", action, *destination ? " to " : "", destination);
    if (*ctl_text(entry, "ip"))
        ctl_table_text(table, ctl_text(entry, "ip"));
    else
        ctl_table_printf(table, "(list of %lld)", ctl_count(entry, "count"));
    ctl_table_text(table, *route ? route : "(all)");
    if (*until)
        ctl_table_printf(table, "%.19sZ", until);
    else
        ctl_table_text(table, lasts && *ctl_text(entry, "ip") ? "never" : NULL);
    ctl_table_text(table, ctl_text(entry, "level"));
    ctl_table_text(table, *login ? login : ctl_text(entry, "by"));
    ctl_table_names(table, ctl_member(entry, "names"));
    ctl_table_text(table, ctl_text(entry, "reason"));
}

/* A page at a time, as an answer's size has a limit. */
static bool fetch(struct ctl *ctl, size_t wanted, json_t *entries)
{
    for (size_t count = 0; count < wanted; count = json_array_size(entries)) {
        size_t asked = MIN(wanted - count, PAGE_ENTRIES);
        struct ctl_text limit;

        snprintf(limit.text, sizeof limit.text, "%zu", asked);
        ctl_path(ctl, "/v1/history", NULL);
        ctl_query(ctl, "ip", ctl->flags[CTL_IP]);
        ctl_query(ctl, "by", ctl->flags[CTL_BY]);
        ctl_query(ctl, "name", ctl->flags[CTL_NAME]);
        ctl_query(ctl, "limit", limit.text);
        ctl_query(ctl, "before", count ? ctl_text(json_array_get(entries, count - 1), "id") : NULL);
        if (!ctl_call(ctl, "GET", NULL))
            return false;
        if (json_array_extend(entries, ctl->answer.json) != 0)
            return error_set(&ctl->err, "the answer is not a list, or memory is short");
        if (json_array_size(ctl->answer.json) < asked)
            break;
    }
    return true;
}

bool ctl_history(struct ctl *ctl)
{
    static const char *const titles[] = { "WHEN",  "INSTANCE", "ACTION", "IP",     "ROUTE", "ENDS",
                                          "LEVEL", "BY",       "NAMES",  "REASON", NULL };
    json_auto_t *entries = json_array();
    uint64_t limit = DEFAULT_LIMIT;
    bool has_more;

    if (ctl->flags[CTL_LIMIT] &&
        !parse_number(ctl->flags[CTL_LIMIT], 0, INT32_MAX, &limit, &ctl->err))
        return ctl_misused(ctl, "--limit: %s", ctl->err.text);
    if (!fetch(ctl, limit ? limit + 1 : SIZE_MAX, entries))
        return false;
    has_more = limit && json_array_remove(entries, limit) == 0;
    json_decref(ctl->answer.json);
    ctl->answer.json = json_incref(entries);
    ctl_print_rows(ctl, titles, add_entry);
    if (has_more && fflush(stdout) == 0)
        fprintf(stderr, "These are the newest %" PRIu64 "; --limit 0 lists all.\n", limit);
    return true;
}
