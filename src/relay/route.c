#include "relay/route.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/links.h"
#include "engine/observe.h"
#include "offload/sessions.h"

#include <string.h>

#define REVIEW_INTERVAL_NS NS_PER_S

struct route_call_args {
    struct route *route;
    void (*run)(struct route *route, void *arg);
    void *arg;
};

static void run_call(void *arg)
{
    const struct route_call_args *route_call_args = arg;

    route_call_args->run(route_call_args->route, route_call_args->arg);
}

void route_call(struct route *route, void (*run)(struct route *route, void *arg), void *arg)
{
    worker_call(route->worker, run_call, &(struct route_call_args){ route, run, arg });
}

void route_reject(struct route *route, enum direction direction, const struct peer *peer,
                  const uint8_t *data, size_t len, enum drop reason)
{
    struct traffic *traffic = &route->traffic[direction];

    traffic->received++;
    traffic->received_bytes += len;
    traffic->dropped[reason]++;
    observe_fate(route, NULL, peer,
                 &(struct tap_datagram){ direction, data, len, { .drop = reason } });
}

void route_count_overflow(struct route *route, enum direction direction, uint32_t count)
{
    route->traffic[direction].received += count;
    route->traffic[direction].dropped[DROP_RECEIVE_OVERFLOW] += count;
}

bool route_may_warn(struct route *route)
{
    return bucket_take(&route->warnings, (struct rate){ 3, 2 * NS_PER_S }, 1,
                       route->worker->now_ns);
}

void route_observe_health(struct route *route, enum health health)
{
    if (!route->protocol->outlives_refusal)
        route->health = health;
}

struct addr route_server_for(const struct route *route, const struct peer *peer)
{
    struct addr server = route->view.server;

    server.port += (uint16_t)(peer->local.port - route->view.listen.port);
    return server;
}

void route_keep_reviewing(struct route *route)
{
    if (route->reviewing || !route->transport->review)
        return;
    route->reviewing = true;
    worker_set_alarm(route->worker, &route->review, route->worker->now_ns + REVIEW_INTERVAL_NS);
}

/* The client's next datagram opens a session with the server that the route has now. */
static void end_superseded(struct route *route)
{
    route->may_have_superseded = false;
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        if (session->state != SESSION_LIVE || !session_is_superseded(session))
            continue;
        route->may_have_superseded = true;
        offload_collect(session);
        if (session_retries_in_vain(session))
            session_end(session, END_SUPERSEDED, NULL);
    }
}

void route_review(struct alarm *alarm)
{
    struct route *route = CONTAINER_OF(alarm, struct route, review);

    route->reviewing = false;
    if (route->session_count == 0 || route->stopping)
        return;
    if (route->may_have_superseded)
        end_superseded(route);
    route->transport->review(route);
    route_keep_reviewing(route);
}

uint64_t route_id(const struct route *route)
{
    return route->id;
}

struct route_spec *route_spec_of(const struct route *route)
{
    return route->spec;
}

struct addr route_listen(const struct route *route)
{
    return route->view.listen;
}

struct addr route_server(const struct route *route)
{
    return route->view.server;
}

uint64_t route_seed(const struct route *route)
{
    return route->seed;
}

static size_t count_offloaded(struct route *route)
{
    size_t count = 0;

    offload_sweep(route);
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        offload_collect(session);
        count += offload_holds(session);
    }
    return count;
}

static void read_route(struct route *route, void *arg)
{
    struct route_info *out = arg;
    size_t offloaded = route->relay->offload ? count_offloaded(route) : 0;

    if (route->transport->count_overflow)
        route->transport->count_overflow(route);
    *out = (struct route_info){
        .id = route->id,
        .spec = route_spec_ref(route->spec),
        .listen = route->view.listen,
        .server = route->view.server,
        .seed = route->seed,
        .netem = { link_spec_ref(route->netem[UP]), link_spec_ref(route->netem[DOWN]) },
        .health = route->health,
        .draining = route->draining,
        .since_ms = route->since_ms,
        .sessions = route->session_count - route->ended_count,
        .offloaded = offloaded,
        .sessions_opened = route->sessions_opened,
    };
    memcpy(out->traffic, route->traffic, sizeof out->traffic);
}

void route_read(struct route *route, struct route_info *out)
{
    route_call(route, read_route, out);
}

struct new_server {
    struct addr addr;
    struct pool pool;
};

static void set_server(struct route *route, void *arg)
{
    const struct new_server *server = arg;
    struct call call = call_for_route(route, NULL);

    route->view.server = server->addr;
    route->view.pooled = server->pool.enabled;
    route->pool = server->pool;
    route->health = HEALTH_UNKNOWN;
    route->may_have_superseded = true;
    if (route->protocol->route_changed)
        route->protocol->route_changed(&call.ctx);
    call_finish(&call);
}

bool route_set_server(struct route *route, const struct addr *server, struct error *err)
{
    struct new_server next = { .addr = *server };

    if (!route_check_server(route, &route->view.listen, server, &next.pool, err))
        return false;
    route_call(route, set_server, &next);
    return true;
}

static void set_draining(struct route *route, void *arg)
{
    route->draining = *(const bool *)arg;
}

void route_set_draining(struct route *route, bool draining)
{
    route_call(route, set_draining, &draining);
}

void route_apply_link(struct route *route, const struct link_change *change)
{
    bool complete = true;

    for (size_t d = 0; d < DIRECTIONS; d++) {
        struct link_spec *old = route->netem[d];

        if (change && !change->changes[d])
            continue;
        route->netem[d] = link_spec_ref(change ? change->netem[d] : route->spec->netem[d]);
        link_spec_unref(old);
    }
    LIST_EACH (node, &route->by_age)
        complete &= links_follow_route(CONTAINER_OF(node, struct session, by_age));
    if (!complete)
        log_warn("out of memory: some sessions keep a clean link",
                 FIELD_TEXT("route", route->spec->name));
}

static void set_link(struct route *route, void *arg)
{
    route_apply_link(route, arg);
}

void route_set_link(struct route *route, const struct link_change *change)
{
    route_call(route, set_link, (void *)change);
}

static void rebind_sessions(struct route *route, void *arg)
{
    (void)arg;
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        offload_take_back(session);
        if (session->state == SESSION_LIVE)
            route->transport->rebind(session);
    }
}

void route_rebind(struct route *route)
{
    if (route->transport->rebind)
        route_call(route, rebind_sessions, NULL);
}

static void probe(struct route *route, void *arg)
{
    struct call call = call_for_route(route, NULL);

    (void)arg;
    route->protocol->probe(&call.ctx);
    call_finish(&call);
}

bool route_probe(struct route *route)
{
    if (route->protocol->probe)
        route_call(route, probe, NULL);
    return route->protocol->probe != NULL;
}

struct resolution {
    size_t slot;
    const struct host_addrs *addrs;
};

static void pass_resolution(struct route *route, void *arg)
{
    const struct resolution *resolution = arg;
    struct call call = call_for_route(route, NULL);

    if (route->protocol->resolved && !route->stopping)
        route->protocol->resolved(&call.ctx, resolution->slot, resolution->addrs);
    call_finish(&call);
}

void route_resolved(struct route *route, size_t slot, const struct host_addrs *addrs)
{
    route_call(route, pass_resolution, &(struct resolution){ slot, addrs });
}
