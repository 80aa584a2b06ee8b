#include "model/history.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const history_share_names[HISTORY_SHARES] = {
    [SHARE_STAFF] = "staff",
    [SHARE_RULES] = "rules",
    [SHARE_ROUTES] = "routes",
};

bool history_keeps(enum command_kind action)
{
    return command_types[action].right & (RIGHT_KICK | RIGHT_MOVE | RIGHT_MUTE | RIGHT_BAN);
}

int history_place_order(const struct history_place *a, const struct history_place *b)
{
    if (a->at_ms != b->at_ms)
        return a->at_ms > b->at_ms ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

struct history_id_text history_id_text(uint64_t id)
{
    struct history_id_text out;

    snprintf(out.text, sizeof out.text, "%016" PRIx64, id);
    return out;
}

/* `by` holds a nickname, which must not pass for someone else's login. */
static bool is_by(const struct history_entry *entry, const char *who)
{
    const char *level = level_name(entry->facts.level);

    return (level && strcasecmp(level, who) == 0) ||
           (entry->login[0] ? strcasecmp(entry->login, who) == 0 : !!strcasestr(entry->by, who));
}

static bool has_name(const struct history_entry *entry, const char *part)
{
    for (const char *name = NULL; (name = name_list_next(&entry->names, name));)
        if (strcasestr(name, part))
            return true;
    return false;
}

bool history_search_matches(const struct history_search *search, const struct history_entry *entry)
{
    const struct history_facts *facts = &entry->facts;

    return (!search->has_target ||
            (facts->has_target && span_overlaps(&facts->target, &search->target))) &&
           (!search->route || strcmp(entry->route, search->route) == 0) &&
           (!search->instance || strcmp(entry->instance, search->instance) == 0) &&
           (!search->by || is_by(entry, search->by)) &&
           (!search->name || has_name(entry, search->name));
}
