/* A route's life: prepared, then started or merged into the one it follows, then stopped. */
#include "relay/route.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "engine/admission.h"
#include "engine/call.h"
#include "engine/links.h"
#include "offload/sessions.h"
#include "relay/descriptors.h"
#include "transports/lab/lab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Below this, a few dozen players already collide more often than not. */
enum { POOL_SMALL = 2048 };
#define REMOVAL_GRACE_NS NS_PER_S

static const struct transport *const transports[] = {
    [TRANSPORT_SERVER] = &server_transport,
    [TRANSPORT_LAB] = &lab_transport,
    [TRANSPORT_SHIM] = &shim_transport,
};

static void on_alarm(struct alarm *alarm)
{
    struct route *route = CONTAINER_OF(alarm, struct route, alarm);
    struct call call = call_for_route(route, NULL);

    route->alarm_ns = route->view.deadline_ns = NEVER;
    if (route->protocol->route_wake && !route->stopping)
        route->protocol->route_wake(&call.ctx);
    call_finish(&call);
}

struct opening {
    struct error *err;
    bool ok;
    int cause;
};

static void open_route(struct route *route, void *arg)
{
    struct opening *opening = arg;
    struct call call = call_for_route(route, NULL);

    opening->ok =
        (TABLE_INIT(&route->sessions, struct session, node, view.peer) && admission_init(route) &&
         worker_add_alarm(route->worker, &route->alarm, on_alarm) &&
         worker_add_alarm(route->worker, &route->review, route_review)) ||
        error_no_memory(opening->err);
    opening->ok = opening->ok && route->transport->open(route, route->before, opening->err);
    opening->cause = errno;
    if (!opening->ok)
        return;
    route->protocol_open = !route->protocol->route_open || route->protocol->route_open(&call.ctx);
    opening->ok = route->protocol_open || error_no_memory(opening->err);
}

static void close_route(struct route *route, void *arg)
{
    struct call call = call_for_route(route, NULL);

    (void)arg;
    LIST_EACH (node, &route->by_age)
        session_discard(CONTAINER_OF(node, struct session, by_age));
    offload_sweep(route);
    if (route->protocol_open && route->protocol->route_close)
        route->protocol->route_close(&call.ctx);
    route->transport->close(route);
    worker_remove_alarm(route->worker, &route->alarm);
    worker_remove_alarm(route->worker, &route->review);
    admission_fini(route);
    table_fini(&route->sessions);
}

static void free_route(struct route *route)
{
    if (!route->retired_until_ns)
        descriptors_release(route->relay, route->spec);
    link_spec_unref(route->netem[UP]);
    link_spec_unref(route->netem[DOWN]);
    route_spec_unref(route->spec);
    free(route);
}

static struct worker *idlest_worker(const struct relay *relay)
{
    struct worker *idlest = relay->workers[0];

    for (unsigned i = 1; i < relay->settings.workers; i++)
        if (relay->workers[i]->route_count < idlest->route_count)
            idlest = relay->workers[i];
    return idlest;
}

static bool can_update(const struct route *before, const struct route_spec *spec)
{
    const struct route_spec *old = before->spec;

    return strcmp(old->name, spec->name) == 0 && old->transport == spec->transport &&
           old->protocol == spec->protocol && old->port_count == spec->port_count &&
           (addr_equal(&old->listen, &spec->listen) ||
            addr_equal(&before->view.listen, &spec->listen));
}

bool route_check_server(const struct route *route, const struct addr *listen,
                        const struct addr *server, struct pool *pool, struct error *err)
{
    const struct route_spec *spec = route->spec;

    *pool = (struct pool){ 0 };
    if (spec->transport != TRANSPORT_SERVER)
        return true;
    if (udp_reaches(listen, spec->port_count, server, spec->port_count))
        return error_set(err,
                         "server \"%s\" is where midlane itself listens (%s), so the route points "
                         "at itself: name the game server's own port",
                         endpoint_text(&spec->server).text, addr_text(listen).text);
    return pool_init(pool, &spec->source_pool, &server->ip, route->relay->machine_key, err);
}

static struct route *new_route(struct relay *relay, struct route_spec *spec,
                               const struct addr *server, struct route *before)
{
    struct route *route = calloc(1, sizeof *route);

    if (!route)
        return NULL;
    route->id = ++relay->last_route_id;
    route->relay = relay;
    route->worker = before ? before->worker : idlest_worker(relay);
    route->worker->route_count++;
    route->spec = route_spec_ref(spec);
    route->protocol = protocol_of(spec->protocol);
    route->transport = transports[spec->transport];
    route->before = before;
    route->updates_before = before && can_update(before, spec);
    route->view = (struct protocol_route){
        .deadline_ns = NEVER,
        .spec = spec,
        .listen = route->updates_before ? before->view.listen : spec->listen,
        .server = *server,
        .records_inputs = relay->settings.record_input != NULL,
    };
    route->alarm_ns = NEVER;
    route->netem[UP] = link_spec_ref(spec->netem[UP]);
    route->netem[DOWN] = link_spec_ref(spec->netem[DOWN]);
    /* Short enough to type again, and for JSON to carry. */
    route->seed = spec->has_seed ? spec->seed : (uint32_t)random_u64();
    list_init(&route->by_age);
    list_init(&route->released_flows);
    descriptors_claim(relay, spec);
    return route;
}

static void free_ports_for(struct relay *relay, const struct route_spec *spec)
{
    LIST_EACH (node, &relay->retiring) {
        struct route *old = CONTAINER_OF(node, struct route, node);
        struct route_spec bound = { .listen = old->view.listen,
                                    .port_count = old->spec->port_count };

        if (route_specs_clash(spec, &bound))
            route_reap(old);
    }
}

struct route *relay_prepare(struct relay *relay, struct route_spec *spec, const struct addr *server,
                            struct route *before, struct error *err)
{
    struct route *route = new_route(relay, spec, server, before);
    struct opening opening = { .err = err, .ok = true };

    if (!route) {
        error_no_memory(err);
        return NULL;
    }
    if (route_check_server(route, &route->view.listen, server, &route->pool, err)) {
        route->view.pooled = route->pool.enabled;
        if (!route->updates_before) {
            free_ports_for(relay, spec);
            route_call(route, open_route, &opening);
        }
    } else {
        opening = (struct opening){ .cause = EINVAL };
    }
    if (opening.ok)
        return route;
    relay_discard(route);
    errno = opening.cause;
    return NULL;
}

void relay_discard(struct route *prepared)
{
    if (!prepared)
        return;
    if (!prepared->updates_before)
        route_call(prepared, close_route, NULL);
    prepared->worker->route_count--;
    free_route(prepared);
}

static void start_route(struct route *route, void *arg)
{
    struct call call = call_for_route(route, NULL);

    (void)arg;
    route->since_ms = route->worker->unix_ms;
    route->transport->start(route);
    call_finish(&call);
}

/* Swaps the specs, so that freeing the prepared route frees the old one. */
static void update_route(struct route *route, void *arg)
{
    struct route *prepared = arg;
    struct route_spec *old = route->spec;
    struct route_spec *spec = prepared->spec;
    struct link_change change = { .netem = { spec->netem[UP], spec->netem[DOWN] } };
    struct call call;

    prepared->spec = old;
    route->view.spec = route->spec = spec;
    if (!addr_equal(&route->view.server, &prepared->view.server))
        route->health = HEALTH_UNKNOWN;
    route->view.server = prepared->view.server;
    route->view.pooled = prepared->view.pooled;
    route->pool = prepared->pool;
    route->may_have_superseded = true;
    if (spec->has_seed)
        route->seed = spec->seed;
    /* A link that was set live stays, unless the file has something new to say about it. */
    for (size_t d = 0; d < DIRECTIONS; d++)
        change.changes[d] = !link_spec_equal(old->netem[d], spec->netem[d]);
    route_apply_link(route, &change);
    call = call_for_route(route, NULL);
    if (route->protocol->route_changed)
        route->protocol->route_changed(&call.ctx);
    call_finish(&call);
    admission_review(route);
    LIST_EACH (node, &route->by_age) {
        offload_take_back(CONTAINER_OF(node, struct session, by_age));
        session_settle(CONTAINER_OF(node, struct session, by_age));
    }
}

static void warn_of_small_pool(const struct route *route)
{
    if (route->pool.enabled && pool_size(&route->pool) < POOL_SMALL)
        log_warn("source pool is small: clients will collide, and a ban on the server may hit "
                 "another player later (a /20 or larger is better)",
                 FIELD_TEXT("pool", cidr_text(&route->pool.range).text),
                 FIELD_COUNT("addresses", pool_size(&route->pool)),
                 FIELD_TEXT("route", route->spec->name));
}

static void pause_route(struct route *route, void *arg)
{
    (void)arg;
    if (route->transport->pause)
        route->transport->pause(route);
}

struct route *relay_commit(struct relay *relay, struct route *prepared)
{
    struct route *before = prepared->before;

    if (prepared->updates_before) {
        if (!cidr_equal(&prepared->spec->source_pool.range, &before->spec->source_pool.range))
            warn_of_small_pool(prepared);
        route_call(before, update_route, prepared);
        relay_discard(prepared);
        descriptors_check(relay);
        return before;
    }
    if (before) {
        route_call(before, pause_route, NULL);
        relay_remove(relay, before);
    }
    prepared->before = NULL;
    list_append(&relay->routes, &prepared->node);
    warn_of_small_pool(prepared);
    descriptors_check(relay);
    return prepared;
}

bool route_is_update(const struct route *prepared)
{
    return prepared->updates_before;
}

void route_start(struct route *route)
{
    route_call(route, start_route, NULL);
}

static void say_goodbye(struct route *route, void *arg)
{
    const struct order stop = { .kind = ORDER_STOP, .reason = "" };
    struct call call = call_for_route(route, NULL);

    (void)arg;
    if (route->stopping)
        return;
    route->stopping = true;
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        if (session->state == SESSION_LIVE)
            session_obey(session, &stop);
    }
    if (route->protocol->route_stop)
        route->protocol->route_stop(&call.ctx);
}

void route_stop(struct route *route)
{
    route_call(route, say_goodbye, NULL);
}

struct draining {
    uint64_t limit_ns;
    uint64_t next_ns;
};

static void drop_the_late(struct route *route, void *arg)
{
    struct draining *draining = arg;

    draining->next_ns = NEVER;
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);
        uint64_t due_ns = links_deadline(session);

        if (MAX(due_ns, route->worker->now_ns) > draining->limit_ns)
            session_discard(session);
        else
            draining->next_ns = MIN(draining->next_ns, due_ns);
    }
}

void route_await_drain(struct route *route, uint64_t limit_ns)
{
    struct draining draining = { .limit_ns = limit_ns };

    for (route_call(route, drop_the_late, &draining); draining.next_ns != NEVER;
         route_call(route, drop_the_late, &draining))
        clock_sleep_until(draining.next_ns + NS_PER_MS);
}

void route_reap(struct route *route)
{
    struct relay *relay = route->relay;
    struct route_info last;

    route_call(route, drop_the_late, &(struct draining){ .limit_ns = 0 });
    route_read(route, &last);
    traffic_add(&relay->retired[UP], &last.traffic[UP]);
    traffic_add(&relay->retired[DOWN], &last.traffic[DOWN]);
    relay->retired_sessions += last.sessions_opened;
    route_info_fini(&last);
    list_remove(&route->node);
    relay->retiring_count--;
    relay_discard(route);
}

static void reap_if_drained(struct route *route)
{
    struct draining draining = { .limit_ns = route->retired_until_ns };

    route_call(route, drop_the_late, &draining);
    if (draining.next_ns == NEVER)
        route_reap(route);
}

void relay_remove(struct relay *relay, struct route *route)
{
    if (relay->retiring_count == ROUTES_MAX)
        route_reap(CONTAINER_OF(list_first(&relay->retiring), struct route, node));
    route_stop(route);
    descriptors_release(relay, route->spec);
    route->retired_until_ns = clock_now_ns() + REMOVAL_GRACE_NS;
    list_remove(&route->node);
    list_append(&relay->retiring, &route->node);
    relay->retiring_count++;
    reap_if_drained(route);
}

bool relay_reap(struct relay *relay)
{
    LIST_EACH (node, &relay->retiring)
        reap_if_drained(CONTAINER_OF(node, struct route, node));
    return relay->retiring_count > 0;
}
