#include "relay/relay.h"

#include "base/clock.h"
#include "offload/sessions.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_MAX = 16384, REQUESTS_MAX = 1024 };
#define STOP_GRACE_NS NS_PER_S

static bool equip(struct relay *relay, struct error *err)
{
    if (!leases_init(&relay->leases) || !(relay->ports = ports_new_ephemeral()))
        return error_no_memory(err);
    if (!(relay->events = queue_new(sizeof(struct relay_event), EVENTS_MAX, err)) ||
        !(relay->requests = queue_new(sizeof(struct relay_request), REQUESTS_MAX, err)))
        return false;
    for (unsigned i = 0; i < relay->settings.workers; i++)
        if (!(relay->workers[i] = worker_new(err)))
            return false;
    return true;
}

struct relay *relay_new(const struct relay_settings *settings, struct error *err)
{
    struct relay *relay = calloc(1, sizeof *relay + settings->workers * sizeof(struct worker *));

    if (!relay) {
        error_no_memory(err);
        return NULL;
    }
    relay->settings = *settings;
    relay->budget.max = settings->netem_max_bytes;
    list_init(&relay->routes);
    list_init(&relay->retiring);
    pool_machine_key(relay->machine_key);
    if (equip(relay, err))
        return relay;
    relay_free(relay);
    return NULL;
}

void relay_stop(struct relay *relay)
{
    uint64_t limit_ns = clock_now_ns() + STOP_GRACE_NS;

    LIST_EACH (node, &relay->routes)
        route_stop(CONTAINER_OF(node, struct route, node));
    LIST_EACH (node, &relay->routes)
        route_await_drain(CONTAINER_OF(node, struct route, node), limit_ns);
    LIST_EACH (node, &relay->retiring)
        route_await_drain(CONTAINER_OF(node, struct route, node), limit_ns);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    LIST_EACH (node, &relay->routes)
        relay_remove(relay, CONTAINER_OF(node, struct route, node));
    LIST_EACH (node, &relay->retiring)
        route_reap(CONTAINER_OF(node, struct route, node));
    for (unsigned i = 0; i < relay->settings.workers; i++)
        worker_free(relay->workers[i]);
    relay_offload_free(relay->offload);
    queue_free(relay->requests);
    queue_free(relay->events);
    ports_free(relay->ports);
    leases_fini(&relay->leases);
    free(relay);
}

struct queue *relay_events(struct relay *relay)
{
    return relay->events;
}

void relay_want_session_events(struct relay *relay, bool wanted)
{
    relay->wants_session_events = wanted;
}

struct queue *relay_requests(struct relay *relay)
{
    return relay->requests;
}

struct route *relay_next_route(const struct relay *relay, const struct route *after)
{
    struct list *node = after ? after->node.next : relay->routes.next;

    return node == &relay->routes ? NULL : CONTAINER_OF(node, struct route, node);
}

size_t relay_route_count(const struct relay *relay)
{
    size_t count = 0;

    for (const struct route *route = NULL; (route = relay_next_route(relay, route));)
        count++;
    return count;
}

struct route *relay_find_route(const struct relay *relay, const char *name)
{
    struct route *route = NULL;

    while ((route = relay_next_route(relay, route)) && strcmp(route->spec->name, name) != 0)
        continue;
    return route;
}

struct route *relay_route_by_id(const struct relay *relay, uint64_t id)
{
    struct route *route = NULL;

    while ((route = relay_next_route(relay, route)) && route->id != id)
        continue;
    return route;
}

static void add_totals(const struct list *routes, struct traffic traffic[DIRECTIONS],
                       uint64_t *sessions)
{
    LIST_EACH (node, routes) {
        struct route_info info;

        route_read(CONTAINER_OF(node, struct route, node), &info);
        traffic_add(&traffic[UP], &info.traffic[UP]);
        traffic_add(&traffic[DOWN], &info.traffic[DOWN]);
        *sessions += info.sessions_opened;
        route_info_fini(&info);
    }
}

void relay_totals(struct relay *relay, struct traffic traffic[DIRECTIONS], uint64_t *sessions)
{
    memcpy(traffic, relay->retired, sizeof relay->retired);
    *sessions = relay->retired_sessions;
    add_totals(&relay->routes, traffic, sessions);
    add_totals(&relay->retiring, traffic, sessions);
}

struct retapping {
    struct worker *worker;
    const struct tap *added;
    const struct tap *removed;
};

static void retap(void *arg)
{
    const struct retapping *change = arg;
    struct worker *worker = change->worker;
    size_t kept = 0;

    if (change->added)
        worker->taps[worker->tap_count++] = change->added;
    worker->tap_kinds = 0;
    for (size_t i = 0; i < worker->tap_count; i++) {
        if (worker->taps[i] != change->removed) {
            worker->tap_kinds |= worker->taps[i]->kinds;
            worker->taps[kept++] = worker->taps[i];
        }
    }
    worker->tap_count = kept;
}

static void retap_workers(struct relay *relay, const struct tap *added, const struct tap *removed)
{
    for (unsigned i = 0; i < relay->settings.workers; i++)
        worker_call(relay->workers[i], retap,
                    &(struct retapping){ relay->workers[i], added, removed });
}

static void review_offload(struct route *route, void *arg)
{
    (void)arg;
    LIST_EACH (node, &route->by_age)
        offload_review(CONTAINER_OF(node, struct session, by_age));
}

bool relay_tap(struct relay *relay, const struct tap *tap, struct error *err)
{
    if (relay->workers[0]->tap_count == TAPS_MAX)
        return error_set(err, "at most %d recordings and inspections can run at once", TAPS_MAX);
    retap_workers(relay, tap, NULL);
    LIST_EACH (node, &relay->routes)
        if (relay->offload)
            route_call(CONTAINER_OF(node, struct route, node), review_offload, NULL);
    return true;
}

void relay_untap(struct relay *relay, const struct tap *tap)
{
    retap_workers(relay, NULL, tap);
}
