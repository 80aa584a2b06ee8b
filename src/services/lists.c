#include "services/lists.h"

#include "base/clock.h"
#include "relay/session_walk.h"

#include <stdlib.h>
#include <string.h>

enum { SANCTIONS_PER_STEP = 256 };

struct listing {
    struct reply reply;
    struct control *control;
    bool has_items;
};

struct sanction_listing {
    struct listing listing;
    struct sanction_filter filter;
    uint64_t route_id;
    struct sanction_cursor cursor;
    json_t *(*show)(const struct sanction *sanction);
};

struct session_listing {
    struct listing listing;
    struct session_walk *walk;
    void (*add)(struct reply *reply, const struct session_info *session);
};

struct route_listing {
    struct listing listing;
    json_t *(*show)(void *arg, struct route *route);
    void *arg;
    size_t next;
    size_t count;
    char names[][ROUTE_NAME_MAX + 1]; /* Not ids, which a reload may change. */
};

/* Zeroed, and begins with a struct listing. Without memory it answers the call and returns NULL. */
static void *listing_new(size_t size, struct control *control, struct http_call *call,
                         bool (*step)(struct reply *), void (*release)(struct reply *))
{
    struct listing *listing = calloc(1, size);

    if (listing)
        *listing = (struct listing){ { step, release, "application/json" }, control };
    else
        http_fail(call, 500, "out of memory");
    return listing;
}

static struct reply *begin_item(struct listing *listing)
{
    reply_add(&listing->reply, listing->has_items ? "," : "[", 1);
    listing->has_items = true;
    return &listing->reply;
}

/* Returns false, as the last step does. */
static bool end_array(struct listing *listing)
{
    reply_printf(&listing->reply, "%s]\n", listing->has_items ? "" : "[");
    return false;
}

static bool overlaps(const struct cidr *a, const struct cidr *b)
{
    return cidr_contains(a, &b->ip) || cidr_contains(b, &a->ip);
}

static bool is_wanted(const struct sanction_filter *filter, const struct sanction *sanction)
{
    const struct selector *target = &filter->target;

    return (sanction->route[0] ? !target->route[0] || strcmp(sanction->route, target->route) == 0
                               : !filter->without_global) &&
           (!filter->has_kind || sanction->kind == filter->kind) &&
           (!target->has_range || cidr_equal(&sanction->range, &target->range)) &&
           (!filter->has_overlap || overlaps(&sanction->range, &filter->overlap));
}

static uint64_t id_of_route(struct control *control, const char *name)
{
    const struct route *route = relay_find_route(control_relay(control), name);

    return route ? route_id(route) : 0;
}

static bool step_sanctions(struct reply *reply)
{
    struct sanction_listing *list = CONTAINER_OF(reply, struct sanction_listing, listing.reply);
    const char *route = list->filter.target.route;
    int64_t now_ms = clock_unix_ms();

    /* A slow reader must not be shown the bans of whoever has the route's name next. */
    if (reply->begun && route[0] && id_of_route(list->listing.control, route) != list->route_id)
        reply->failed = true;
    for (int i = 0; i < SANCTIONS_PER_STEP; i++) {
        const struct sanction *sanction = sanction_cursor_next(&list->cursor);

        if (!sanction)
            return end_array(&list->listing);
        if (is_wanted(&list->filter, sanction) && !sanction_is_over(sanction, now_ms)) {
            reply_json(begin_item(&list->listing), list->show(sanction));
            break;
        }
    }
    return true;
}

static void release_sanctions(struct reply *reply)
{
    struct sanction_listing *list = CONTAINER_OF(reply, struct sanction_listing, listing.reply);

    sanction_cursor_fini(&list->cursor);
    free(list);
}

void listing_of_sanctions(struct control *control, struct http_call *call,
                          const struct sanction_filter *filter,
                          json_t *(*show)(const struct sanction *sanction))
{
    struct sanction_listing *list =
        listing_new(sizeof *list, control, call, step_sanctions, release_sanctions);

    if (!list)
        return;
    list->filter = *filter;
    list->route_id = id_of_route(control, filter->target.route);
    list->show = show;
    sanction_cursor_init(&list->cursor, store_sanctions(control_store(control)));
    reply_start(&list->listing.reply, call);
}

static bool step_sessions(struct reply *reply)
{
    struct session_listing *list = CONTAINER_OF(reply, struct session_listing, listing.reply);
    struct session_list page = { 0 };

    if (!list->walk || !session_walk_next(list->walk, &page))
        reply->failed = true;
    for (size_t i = 0; i < page.count; i++)
        list->add(begin_item(&list->listing), &page.items[i]);
    session_list_fini(&page);
    return reply->failed || !session_walk_is_done(list->walk) || end_array(&list->listing);
}

static void release_sessions(struct reply *reply)
{
    struct session_listing *list = CONTAINER_OF(reply, struct session_listing, listing.reply);

    session_walk_free(list->walk);
    free(list);
}

void listing_of_sessions(struct control *control, struct http_call *call,
                         const struct selector *selector,
                         void (*add)(struct reply *reply, const struct session_info *session))
{
    struct session_listing *list =
        listing_new(sizeof *list, control, call, step_sessions, release_sessions);

    if (!list)
        return;
    list->walk = session_walk_new(control_relay(control), selector);
    list->add = add;
    reply_start(&list->listing.reply, call);
}

static bool step_routes(struct reply *reply)
{
    struct route_listing *list = CONTAINER_OF(reply, struct route_listing, listing.reply);
    struct route *route;

    if (list->next == list->count)
        return end_array(&list->listing);
    route = relay_find_route(control_relay(list->listing.control), list->names[list->next++]);
    if (route)
        reply_json(begin_item(&list->listing), list->show(list->arg, route));
    return true;
}

static void release_routes(struct reply *reply)
{
    free(CONTAINER_OF(reply, struct route_listing, listing.reply));
}

void listing_of_routes(struct control *control, struct http_call *call,
                       json_t *(*show)(void *arg, struct route *route), void *arg)
{
    struct relay *relay = control_relay(control);
    struct route_listing *list =
        listing_new(sizeof *list + relay_route_count(relay) * sizeof *list->names, control, call,
                    step_routes, release_routes);

    if (!list)
        return;
    list->show = show;
    list->arg = arg;
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        memcpy(list->names[list->count++], route_spec_of(route)->name, sizeof *list->names);
    reply_start(&list->listing.reply, call);
}
