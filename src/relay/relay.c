#include "relay/relay.h"

#include "base/clock.h"
#include "base/random.h"
#include "engine/shard_life.h"
#include "relay/descriptors.h"
#include "relay/revival.h"
#include "relay/state.h"
#include "transports/lab/lab.h"
#include "transports/server/server.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_MAX = 16384, REQUESTS_MAX = 1024 };
#define STOP_POLL_NS (10 * NS_PER_MS)

/* Starts the workers that it was not given. */
static bool start_workers(struct relay *relay, struct error *err)
{
    for (unsigned i = 0; i < relay->worker_count; i++)
        if (!relay->workers[i] &&
            !(relay->workers[i] = worker_new(relay->engine.settings.netem_precise, err)))
            return false;
    return scarcity_init(&relay->engine.scarcity, relay->workers, relay->worker_count) ||
           error_no_memory(err);
}

static struct relay *new_relay(const struct engine_settings *settings, unsigned workers,
                               struct worker *first, struct error *err)
{
    struct relay *relay = calloc_or_error(sizeof *relay + workers * sizeof(struct worker *), err);
    struct engine *engine;

    if (!relay)
        return NULL;
    engine = &relay->engine;
    engine->settings = *settings;
    engine->budget.max = settings->netem_max_bytes;
    list_init(&relay->routes);
    list_init(&relay->retiring);
    list_init(&relay->saved_routes);
    relay->worker_count = workers;
    relay->workers[0] = first;
    /* Short enough to type again, and for JSON to carry. */
    relay->seed = (uint32_t)random_u64();
    relay_use_transport(relay, TRANSPORT_SERVER, &server_transport, &relay->sources);
    relay_use_transport(relay, TRANSPORT_LAB, &lab_transport, NULL);
    if ((sources_init(&relay->sources) || error_no_memory(err)) &&
        (engine->events = queue_new(sizeof(struct relay_event), EVENTS_MAX, err)) &&
        (engine->requests = queue_new(sizeof(struct relay_request), REQUESTS_MAX, err)) &&
        start_workers(relay, err))
        return relay;
    relay_free(relay);
    return NULL;
}

struct relay *relay_new(const struct engine_settings *settings, unsigned workers, struct error *err)
{
    return new_relay(settings, workers, NULL, err);
}

struct relay *relay_new_on(const struct engine_settings *settings, struct worker *worker,
                           struct error *err)
{
    return new_relay(settings, 1, worker, err);
}

void relay_use_transport(struct relay *relay, enum transport_id id,
                         const struct transport *transport, void *shared)
{
    relay->transports[id].transport = transport;
    relay->transports[id].shared = shared;
}

void relay_use_offload(struct relay *relay, struct offload_hooks *hooks)
{
    relay->engine.offload = hooks;
}

void relay_use_screen(struct relay *relay, struct screen_hooks *hooks)
{
    relay->engine.screen = hooks;
}

static void stop_shard(struct shard *shard, void *next_ns)
{
    *(uint64_t *)next_ns = shard_stop(shard);
}

/* Returns when it is next worth asking, or NEVER if its links are done. */
static uint64_t stop(struct route *route)
{
    uint64_t next_ns;

    route_call(route, stop_shard, &next_ns);
    return next_ns;
}

void relay_stop(struct relay *relay)
{
    for (;;) {
        uint64_t next_ns = NEVER;

        LIST_EACH_OF (struct route, route, &relay->routes, node) {
            uint64_t due_ns = stop(route);

            next_ns = MIN(next_ns, due_ns);
        }
        if (relay_reap(relay))
            next_ns = MIN(next_ns, clock_now_ns() + STOP_POLL_NS);
        if (next_ns == NEVER)
            break;
        clock_sleep_until(next_ns + NS_PER_MS);
    }
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        route_run(route, shard_discard_sessions);
}

static void add_totals(struct route *route, struct traffic traffic[DIRECTIONS], uint64_t *sessions)
{
    struct route_info info;

    route_read(route, &info);
    traffic_add(&traffic[UP], &info.traffic[UP]);
    traffic_add(&traffic[DOWN], &info.traffic[DOWN]);
    *sessions += info.sessions_opened;
    route_info_fini(&info);
}

static void reap(struct relay *relay, struct route *route)
{
    route_run(route, shard_discard_sessions);
    add_totals(route, relay->retired, &relay->retired_sessions);
    list_remove(&route->node);
    relay->retiring_count--;
    route_free(route);
}

void relay_remove(struct relay *relay, struct route *route)
{
    if (relay->retiring_count >= ROUTES_MAX)
        reap(relay, CONTAINER_OF(list_first(&relay->retiring), struct route, node));
    descriptors_release(relay, route->spec);
    list_remove(&route->node);
    list_append(&relay->retiring, &route->node);
    relay->retiring_count++;
    if (stop(route) == NEVER)
        reap(relay, route);
}

bool relay_reap(struct relay *relay)
{
    LIST_EACH_OF (struct route, route, &relay->retiring, node)
        if (stop(route) == NEVER)
            reap(relay, route);
    return relay->retiring_count > 0;
}

void relay_free_ports(struct relay *relay, const struct addr *listen, uint16_t count)
{
    LIST_EACH_OF (struct route, route, &relay->retiring, node)
        if (route_shares_port(route, listen, count))
            reap(relay, route);
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        relay_remove(relay, route);
    LIST_EACH_OF (struct route, route, &relay->retiring, node)
        reap(relay, route);
    for (unsigned i = 0; i < relay->worker_count; i++)
        worker_free(relay->workers[i]);
    for (struct relay_request request;
         relay->engine.requests && queue_pop(relay->engine.requests, &request);)
        free(request.post);
    revival_forget(relay);
    queue_free(relay->engine.requests);
    queue_free(relay->engine.events);
    scarcity_fini(&relay->engine.scarcity);
    sources_fini(&relay->sources);
    free(relay);
}

struct engine *relay_engine(struct relay *relay)
{
    return &relay->engine;
}

struct queue *relay_events(struct relay *relay)
{
    return relay->engine.events;
}

void relay_want_session_events(struct relay *relay, bool wanted)
{
    relay->engine.wants_session_events = wanted;
}

struct queue *relay_requests(struct relay *relay)
{
    return relay->engine.requests;
}

struct route *relay_next_route(const struct relay *relay, const struct route *after)
{
    return list_item_after(&relay->routes, after ? &after->node : &relay->routes,
                           offsetof(struct route, node));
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
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        if (strcmp(route->spec->name, name) == 0)
            return route;
    return NULL;
}

struct route *relay_route_by_id(const struct relay *relay, uint64_t id)
{
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        if (route->id == id)
            return route;
    return NULL;
}

void relay_totals(struct relay *relay, struct traffic traffic[DIRECTIONS], uint64_t *sessions)
{
    memcpy(traffic, relay->retired, sizeof relay->retired);
    *sessions = relay->retired_sessions;
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        add_totals(route, traffic, sessions);
    LIST_EACH_OF (struct route, route, &relay->retiring, node)
        add_totals(route, traffic, sessions);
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
    for (unsigned i = 0; i < relay->worker_count; i++)
        worker_call(relay->workers[i], retap,
                    &(struct retapping){ relay->workers[i], added, removed });
}

static void notify_tapped(struct shard *shard, void *tap)
{
    if (shard->screen)
        shard->engine->screen->publish(shard);
    SESSION_EACH (session, shard)
        if (tap_covers(tap, shard->route_id, session->view.id))
            session_needs_changed(session);
}

bool relay_tap(struct relay *relay, const struct tap *tap, struct error *err)
{
    if (relay->workers[0]->tap_count == TAPS_MAX)
        return error_set(err, "at most %d recordings and inspections can run at once", TAPS_MAX);
    retap_workers(relay, tap, NULL);
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        if (relay->engine.offload)
            route_call(route, notify_tapped, (void *)tap);
    return true;
}

void relay_untap(struct relay *relay, const struct tap *tap)
{
    retap_workers(relay, NULL, tap);
}
