#include "relay/keep.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/keep.h"
#include "engine/links.h"
#include "games/game.h"
#include "relay/rehearsal.h"
#include "relay/relay.h"
#include "relay/revival.h"
#include "relay/state.h"

#include <stdlib.h>
#include <string.h>

enum { FIELD_BODY = 20, FIELD_ROUTE = 10 };

static void needs_changed(struct shard *shard)
{
    SESSION_EACH (session, shard)
        session_needs_changed(session);
}

static void set_parked(struct relay *relay, bool parked)
{
    for (unsigned i = 0; i < relay->worker_count; i++)
        worker_park(relay->workers[i], parked);
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        if (relay->engine.offload)
            route_run(route, needs_changed);
}

void relay_park(struct relay *relay)
{
    set_parked(relay, true);
}

void relay_unpark(struct relay *relay)
{
    set_parked(relay, false);
}

static void keep_head(struct saved_route *head, struct saved *saved)
{
    saved_text(saved, 1, head->name, sizeof head->name);
    SAVED_UP_TO(saved, 2, head->id, INT64_MAX);
    saved_text(saved, 3, head->game, sizeof head->game);
    SAVED_UP_TO(saved, 4, head->transport, TRANSPORTS - 1);
    saved_endpoint(saved, 5, &head->asked_listen);
    saved_addr(saved, 6, &head->listen);
    SAVED_UP_TO(saved, 7, head->port_count, PORT_RANGE_MAX);
    SAVED_BOOL(saved, 8, head->retires);
    SAVED_BOOL(saved, 9, head->waits);
    saved_text(saved, 10, head->waits_for.text, sizeof head->waits_for.text);
    SAVED_UP_TO(saved, 11, head->server_count, SERVERS_MAX);
    for (size_t i = 0; i < head->server_count; i++)
        saved_endpoint(saved, 12, &head->asked_servers[i]);
    for (size_t i = 0; i < head->server_count; i++)
        saved_addr(saved, 13, &head->servers[i]);
    if (!head->name[0] || !head->port_count || !head->server_count)
        saved_fail(saved, "a route has no name, port or server");
}

static void save_shard(struct shard *shard, void *saved)
{
    shard_keep_sockets(shard, saved);
    shard_keep(shard, saved);
}

static void save_route(struct route *route, bool retires, struct saved *saved)
{
    struct route_spec *spec = route->spec;
    struct saved_route head = { .id = route->id,
                                .transport = spec->transport,
                                .asked_listen = spec->listen,
                                .listen = route->listen,
                                .port_count = spec->port_count,
                                .retires = retires,
                                .waits = route->wait != NULL,
                                .server_count = route->servers.count };

    if (!saved_enter(saved, FIELD_ROUTE, true))
        return;
    text_copy(head.name, sizeof head.name, spec->name);
    text_copy(head.game, sizeof head.game, spec->game->name);
    if (route->wait)
        head.waits_for = route->wait->why;
    memcpy(head.servers, route->servers.addrs, sizeof head.servers);
    for (size_t i = 0; route_spec_server(spec, i); i++)
        head.asked_servers[i] = *route_spec_server(spec, i);
    keep_head(&head, saved);
    /* As revive() in revival.c reads it. */
    if (saved_enter(saved, FIELD_BODY, true)) {
        for (size_t d = 0; d < DIRECTIONS; d++)
            links_keep_spec(spec, 1, &spec->netem[d], saved);
        if (saved_enter(saved, 2, true)) {
            route_call(route, save_shard, saved);
            saved_leave(saved);
        }
        saved_leave(saved);
    }
    saved_leave(saved);
}

static void read_heads(struct relay *relay, struct saved *saved)
{
    for (size_t count = 1; saved_enter(saved, FIELD_ROUTE, false); count++) {
        struct saved_route *head = calloc(1, sizeof *head);

        if (!head) {
            saved_fail_no_memory(saved);
        } else {
            keep_head(head, saved);
            if (!saved_view(saved, FIELD_BODY, &head->body, SIZE_MAX) ||
                count > (size_t)2 * ROUTES_MAX)
                saved_fail(saved, "a route is empty, or there are too many");
            relay->last_route_id = MAX(relay->last_route_id, head->id);
            list_append(&relay->saved_routes, &head->node);
        }
        saved_leave(saved);
    }
    if (saved->failed)
        revival_forget(relay);
}

void relay_keep(struct relay *relay, struct saved *saved)
{
    uint64_t last_session_id = relay->engine.last_session_id;

    if (saved->restoring) {
        relay_park(relay);
        relay->saved = saved;
    }
    SAVED_UP_TO(saved, 1, relay->last_route_id, INT64_MAX);
    relay->engine.last_session_id = saved_unsigned(saved, 2, last_session_id, INT64_MAX);
    SAVED_UNSIGNED(saved, 3, relay->seed);
    SAVED_UNSIGNED(saved, 4, relay->retired_sessions);
    for (size_t d = 0; d < DIRECTIONS; d++)
        traffic_keep(&relay->retired[d], 5, saved);
    ports_keep(relay->sources.ports, 6, saved);
    queue_keep_refused(relay->engine.events, 7, saved);
    queue_keep_refused(relay->engine.requests, 8, saved);
    if (saved->restoring) {
        read_heads(relay, saved);
        return;
    }
    LIST_EACH_OF (struct route, route, &relay->routes, node)
        save_route(route, false, saved);
    LIST_EACH_OF (struct route, route, &relay->retiring, node)
        save_route(route, true, saved);
}

static bool has_endpoints(const struct saved_route *head, const struct route_spec *spec)
{
    for (size_t i = 0; i < head->server_count; i++)
        if (!route_spec_server(spec, i) ||
            !endpoint_equal(route_spec_server(spec, i), &head->asked_servers[i]))
            return false;
    return !route_spec_server(spec, head->server_count) &&
           endpoint_equal(&spec->listen, &head->asked_listen);
}

bool relay_recall(const struct relay *relay, struct plan_step *step)
{
    LIST_EACH_OF (struct saved_route, head, &relay->saved_routes, node) {
        if (head->retires || head->waits || strcmp(head->name, step->spec->name) != 0 ||
            !has_endpoints(head, step->spec))
            continue;
        step->servers.count = head->server_count;
        memcpy(step->servers.addrs, head->servers, sizeof head->servers);
        step->listen = head->listen;
        step->listen.port = step->spec->listen.addr.port;
        return true;
    }
    return false;
}

static void resume_shard(struct shard *shard)
{
    shard_resume(shard, false);
}

bool relay_resume(struct relay *relay, struct route_spec *defaults, struct error *err)
{
    if (!relay->saved)
        return true;
    revival_finish(relay, defaults);
    LIST_EACH_OF (struct route, route, &relay->routes, node) {
        if (!route->is_unclaimed) {
            route_run(route, resume_shard);
            continue;
        }
        log_info("route removed", FIELD_TEXT("route", route->spec->name),
                 FIELD_ADDR("listen", &route->listen));
        relay_remove(relay, route);
    }
    relay->saved = NULL;
    relay_unpark(relay);
    if (relay->revival_failure.text[0])
        *err = relay->revival_failure;
    return !relay->revival_failure.text[0];
}

void relay_rehearse(struct relay *relay)
{
    relay_use_transport(relay, TRANSPORT_SERVER, &rehearsal_transport, relay);
    relay_use_transport(relay, TRANSPORT_LAB, &rehearsal_transport, relay);
}
