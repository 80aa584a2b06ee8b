#include "relay/session_walk.h"

#include "engine/observe.h"
#include "relay/state.h"

#include <stdlib.h>
#include <string.h>

/* Ids rise with age across all routes, so a page is a run of them. */
enum { IDS_PER_PAGE = 32 };
#define NO_MORE UINT64_MAX

/* The first session of a route that has not had its turn. */
struct bookmark {
    uint64_t route_id;
    uint64_t session_id;
    struct peer peer;
};

struct session_walk {
    struct relay *relay;
    struct selector selector;
    uint64_t first_id; /* The lowest of the bookmarks'. */
    uint64_t last_id;
    size_t count;
    struct bookmark bookmarks[];
};

struct reading {
    const struct session_walk *walk;
    struct bookmark *bookmark;
    struct session_list *page;
    bool failed;
};

struct session_walk *session_walk_new(struct relay *relay, const struct selector *selector)
{
    struct session_walk *walk =
        calloc(1, sizeof *walk + relay_route_count(relay) * sizeof *walk->bookmarks);

    if (!walk)
        return NULL;
    walk->relay = relay;
    walk->selector = *selector;
    walk->last_id = relay->engine.last_session_id;
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        if (!selector->route[0] || strcmp(selector->route, route->spec->name) == 0)
            walk->bookmarks[walk->count++].route_id = route->id;
    return walk;
}

void session_walk_free(struct session_walk *walk)
{
    free(walk);
}

/* If the marked session has gone, the search starts from the oldest. */
static struct session *resume_at(struct shard *shard, const struct bookmark *bookmark)
{
    struct session *marked = table_find(&shard->sessions, &bookmark->peer);

    return marked && marked->view.id == bookmark->session_id ? marked : session_after(shard, NULL);
}

static void add_if_selected(struct reading *reading, struct session *session)
{
    const struct selector *selector = &reading->walk->selector;
    struct session_info *info;

    if (selector->has_range && !span_contains(&selector->range, &session->view.peer.addr.ip))
        return;
    info = session_list_add(reading->page);
    if (info)
        observe_session(session, info);
    else
        reading->failed = true;
}

static void read_page(struct shard *shard, void *arg)
{
    struct reading *reading = arg;
    struct bookmark *bookmark = reading->bookmark;

    for (struct session *session = resume_at(shard, bookmark); session;
         session = session_after(shard, session)) {
        if (session->view.id > reading->walk->last_id)
            break;
        if (session->state != SESSION_LIVE || session->view.id < bookmark->session_id)
            continue;
        if (session->view.id >= reading->walk->first_id + IDS_PER_PAGE) {
            *bookmark = (struct bookmark){ shard->route_id, session->view.id, session->view.peer };
            return;
        }
        add_if_selected(reading, session);
    }
    bookmark->session_id = NO_MORE;
}

bool session_walk_next(struct session_walk *walk, struct session_list *page)
{
    struct reading reading = { .walk = walk, .page = page };
    uint64_t next_id = NO_MORE;

    for (size_t i = 0; i < walk->count && !session_walk_is_done(walk); i++) {
        struct bookmark *bookmark = reading.bookmark = &walk->bookmarks[i];

        if (bookmark->session_id < walk->first_id + IDS_PER_PAGE) {
            struct route *route = relay_route_by_id(walk->relay, bookmark->route_id);

            if (route)
                route_call(route, read_page, &reading);
            else
                bookmark->session_id = NO_MORE;
        }
        next_id = MIN(next_id, bookmark->session_id);
    }
    walk->first_id = next_id;
    session_list_sort(page);
    return !reading.failed;
}

bool session_walk_is_done(const struct session_walk *walk)
{
    return walk->first_id == NO_MORE;
}
