#include "services/lists.h"

#include "base/clock.h"
#include "relay/session_walk.h"
#include "store/history.h"

#include <stdlib.h>
#include <string.h>

enum { SANCTIONS_PER_STEP = 256, ENTRIES_PER_STEP = 256 };

/* Of these parts, only that of its own kind is used. */
struct list_reply {
    struct reply reply;
    struct control *control;
    bool has_items;

    struct sanction_filter filter;
    uint64_t route_id;
    struct sanction_cursor cursor;
    json_t *(*show_sanction)(const struct sanction *sanction);

    struct history_filter history;
    json_t *(*show_entry)(const struct history_entry *entry);

    struct session_walk *walk;
    void (*add_session)(struct reply *reply, const struct session_info *session);

    json_t *(*show_route)(void *arg, struct route *route);
    size_t next;
    size_t count;
    char names[][ROUTE_NAME_MAX + 1]; /* Not ids, which a reload may change. */
};

static void release(struct reply *reply)
{
    struct list_reply *list = CONTAINER_OF(reply, struct list_reply, reply);

    if (list->show_sanction)
        sanction_cursor_fini(&list->cursor);
    session_walk_free(list->walk);
    free(list);
}

/* Without memory it answers the call and returns NULL. */
static struct list_reply *list_reply_new(struct control *control, struct http_call *call,
                                         bool (*step)(struct reply *), size_t name_count)
{
    struct list_reply *list = calloc(1, sizeof *list + name_count * sizeof *list->names);

    if (list)
        *list = (struct list_reply){ { step, release, "application/json" }, control };
    else
        http_fail(call, 500, "out of memory");
    return list;
}

static struct reply *begin_item(struct list_reply *list)
{
    reply_add(&list->reply, list->has_items ? "," : "[", 1);
    list->has_items = true;
    return &list->reply;
}

/* Returns false, as the last step does. */
static bool end_array(struct list_reply *list)
{
    reply_printf(&list->reply, "%s]\n", list->has_items ? "" : "[");
    return false;
}

static bool is_wanted(const struct sanction_filter *filter, const struct sanction *sanction)
{
    const struct selector *target = &filter->target;
    struct span range = span_of_cidr(&sanction->range);

    return (sanction->route[0] ? !target->route[0] || strcmp(sanction->route, target->route) == 0
                               : !filter->without_global) &&
           (!filter->has_kind || sanction->kind == filter->kind) &&
           (!target->has_range || span_has_part(&target->range, &sanction->range)) &&
           (!filter->has_overlap || span_overlaps(&range, &filter->overlap)) &&
           sanction_search_finds(&filter->search, sanction);
}

static uint64_t id_of_route(struct control *control, const char *name)
{
    const struct route *route = relay_find_route(control_relay(control), name);

    return route ? route_id(route) : 0;
}

static bool step_sanctions(struct reply *reply)
{
    struct list_reply *list = CONTAINER_OF(reply, struct list_reply, reply);
    const char *route = list->filter.target.route;
    int64_t now_ms = clock_unix_ms();

    /* A slow reader must not be shown the bans of whoever has the route's name next. */
    if (reply->begun && route[0] && id_of_route(list->control, route) != list->route_id)
        reply->failed = true;
    for (int i = 0; i < SANCTIONS_PER_STEP; i++) {
        const struct sanction *sanction = sanction_cursor_next(&list->cursor);

        if (!sanction)
            return end_array(list);
        if (is_wanted(&list->filter, sanction) && !sanction_is_over(sanction, now_ms)) {
            reply_json(begin_item(list), list->show_sanction(sanction));
            break;
        }
    }
    return true;
}

void list_reply_sanctions(struct control *control, struct http_call *call,
                          const struct sanction_filter *filter,
                          json_t *(*show)(const struct sanction *sanction))
{
    struct list_reply *list = list_reply_new(control, call, step_sanctions, 0);

    if (!list)
        return;
    list->filter = *filter;
    list->route_id = id_of_route(control, filter->target.route);
    list->show_sanction = show;
    sanction_cursor_init(&list->cursor, store_sanctions(control_store(control)));
    reply_start(&list->reply, call);
}

static bool step_history(struct reply *reply)
{
    struct list_reply *list = CONTAINER_OF(reply, struct list_reply, reply);
    const struct history *history = store_history(control_store(list->control));
    struct history_filter *filter = &list->history;
    struct history_entry entry;

    for (int i = 0; i < ENTRIES_PER_STEP; i++) {
        const struct history_record *record = history_before(history, &filter->before);

        if (!record || filter->limit == 0)
            return end_array(list);
        filter->before = record->facts.place;
        history_unpack(record, &entry);
        if (history_search_matches(&filter->search, &entry)) {
            filter->limit--;
            reply_json(begin_item(list), list->show_entry(&entry));
            break;
        }
    }
    return true;
}

void list_reply_history(struct control *control, struct http_call *call,
                        const struct history_filter *filter,
                        json_t *(*show)(const struct history_entry *entry))
{
    struct list_reply *list = list_reply_new(control, call, step_history, 0);

    if (!list)
        return;
    list->history = *filter;
    list->show_entry = show;
    reply_start(&list->reply, call);
}

static bool step_sessions(struct reply *reply)
{
    struct list_reply *list = CONTAINER_OF(reply, struct list_reply, reply);
    struct session_list page = { 0 };

    if (!list->walk || !session_walk_next(list->walk, &page))
        reply->failed = true;
    for (size_t i = 0; i < page.count; i++)
        list->add_session(begin_item(list), &page.items[i]);
    session_list_fini(&page);
    return reply->failed || !session_walk_is_done(list->walk) || end_array(list);
}

void list_reply_sessions(struct control *control, struct http_call *call,
                         const struct selector *selector,
                         void (*add)(struct reply *reply, const struct session_info *session))
{
    struct list_reply *list = list_reply_new(control, call, step_sessions, 0);

    if (!list)
        return;
    list->walk = session_walk_new(control_relay(control), selector);
    list->add_session = add;
    reply_start(&list->reply, call);
}

static bool step_routes(struct reply *reply)
{
    struct list_reply *list = CONTAINER_OF(reply, struct list_reply, reply);
    struct route *route;

    if (list->next == list->count)
        return end_array(list);
    route = relay_find_route(control_relay(list->control), list->names[list->next++]);
    if (route)
        reply_json(begin_item(list), list->show_route(http_arg(reply->call), route));
    return true;
}

void list_reply_routes(struct control *control, struct http_call *call,
                       json_t *(*show)(void *arg, struct route *route))
{
    struct relay *relay = control_relay(control);
    struct list_reply *list = list_reply_new(control, call, step_routes, relay_route_count(relay));

    if (!list)
        return;
    list->show_route = show;
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        memcpy(list->names[list->count++], route_spec_of(route)->name, sizeof *list->names);
    reply_start(&list->reply, call);
}
