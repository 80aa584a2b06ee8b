#include "relay/revival.h"

#include "base/log.h"
#include "engine/keep.h"
#include "engine/links.h"
#include "games/game.h"
#include "relay/descriptors.h"
#include "relay/keep.h"
#include "relay/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* It owns its two links, and borrows all else from `base`. */
struct old_spec {
    struct route_spec spec;
    struct route_spec *base;
};

static void free_old_spec(struct route_spec *spec)
{
    struct old_spec *old = CONTAINER_OF(spec, struct old_spec, spec);

    link_spec_unref(spec->netem[UP]);
    link_spec_unref(spec->netem[DOWN]);
    route_spec_unref(old->base);
    free(old);
}

static struct route_spec *old_spec_new(const struct saved_route *head, struct route_spec *base,
                                       struct saved *saved)
{
    struct old_spec *old = malloc(sizeof *old);
    struct route_spec *spec;
    struct error err;

    if (!old) {
        saved_fail_no_memory(saved);
        return NULL;
    }
    spec = memcpy(&old->spec, base, sizeof *base);
    old->base = route_spec_ref(base);
    spec->refs = 1;
    spec->free = free_old_spec;
    memcpy(spec->name, head->name, sizeof spec->name);
    spec->transport = head->transport;
    spec->listen = head->asked_listen;
    spec->port_count = head->port_count;
    if (strcmp(head->game, base->game->name) != 0 && !game_parse(head->game, &spec->game, &err))
        saved_fail(saved, "protocol %s", err.text);
    spec->netem[UP] = spec->netem[DOWN] = NULL;
    for (size_t d = 0; d < DIRECTIONS; d++)
        links_keep_spec(base, 1, &spec->netem[d], saved);
    return spec;
}

static struct servers servers_of(const struct relay *relay, const struct saved_route *head,
                                 const struct route_spec *spec)
{
    struct servers servers = { head->server_count };
    struct error ignored;

    memcpy(servers.addrs, head->servers, sizeof servers.addrs);
    for (size_t i = 0; i < servers.count && spec->transport == TRANSPORT_SERVER; i++)
        pool_init(&servers.pools[i], &spec->source_pool, &servers.addrs[i].ip,
                  relay->sources.machine_key, &ignored);
    return servers;
}

static void restore_shard(struct shard *shard, void *saved)
{
    shard_keep(shard, saved);
}

static struct route *restore_route(struct relay *relay, const struct saved_route *head,
                                   struct route_spec *spec, struct saved *saved)
{
    struct servers servers = servers_of(relay, head, spec);
    struct route *route = route_new_saved(relay, spec, head->id, &head->listen, &servers,
                                          head->waits ? &head->waits_for : NULL, saved);

    if (!route)
        return NULL;
    /* One that retires may share its sockets with the route that has followed it. */
    if (head->retires && route->shard.transport->pause)
        route_run(route, route->shard.transport->pause);
    else if (!head->retires && !head->waits)
        route_start(route);
    route_call(route, restore_shard, saved);
    if (head->retires != (route->shard.stop_by_ns != 0))
        saved_fail(saved, "it both runs and retires");
    if (!saved->failed)
        return route;
    route_free(route);
    return NULL;
}

static void revive(struct relay *relay, const struct saved_route *head, struct route_spec *base,
                   struct saved *saved)
{
    struct route_spec *spec = old_spec_new(head, base, saved);
    struct route *route = NULL;

    if (!spec)
        return;
    descriptors_claim(relay, spec);
    if (relay->transports[spec->transport].transport && saved_enter(saved, 2, false)) {
        route = restore_route(relay, head, spec, saved);
        saved_leave(saved);
    } else {
        saved_fail(saved, "it has no state, or a transport that is not in use");
    }
    if (!route || head->retires)
        descriptors_release(relay, spec);
    if (route) {
        route->is_unclaimed = !head->retires;
        list_append(head->retires ? &relay->retiring : &relay->routes, &route->node);
        relay->retiring_count += head->retires;
    }
    route_spec_unref(spec);
}

/* Through the caller's own struct, from which its `pass_descriptor` may find the rest. */
static void try_revival(struct relay *relay, struct saved_route *head, struct route_spec *base)
{
    struct saved *saved = relay->saved;
    const struct saved outer = *saved;

    head->is_tried = true;
    saved_start_restoring(saved, head->body.data, head->body.len);
    saved->pass_descriptor = outer.pass_descriptor;
    revive(relay, head, base, saved);
    if (saved->failed) {
        log_warn("saved route dropped", FIELD_TEXT("route", head->name),
                 FIELD_TEXT("error", saved->err.text));
        error_set(&relay->revival_failure, "cannot restore the route \"%s\": %s", head->name,
                  saved->err.text);
    }
    *saved = outer;
}

static struct route_spec *successor_of(const struct plan *plan, const struct saved_route *head)
{
    struct route_spec *on_its_port = NULL;

    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (strcmp(step->spec->name, head->name) == 0)
            return step->spec;
        if (listeners_clash(&head->listen, head->port_count, &step->listen, step->spec->port_count))
            on_its_port = step->spec;
    }
    return on_its_port;
}

static bool lacks_pool(const struct relay *relay, const struct plan_step *step)
{
    struct error ignored;
    struct pool pool;

    for (size_t i = 0; i < step->servers.count && step->spec->transport == TRANSPORT_SERVER; i++) {
        if (!pool_init(&pool, &step->spec->source_pool, &step->servers.addrs[i].ip,
                       relay->sources.machine_key, &ignored) &&
            errno == EADDRNOTAVAIL)
            return true;
    }
    return false;
}

/* Its sessions could not have their sources now. Their records wait with the route instead. */
static void pass_over(struct relay *relay, const char *name)
{
    LIST_EACH_OF (struct saved_route, head, &relay->saved_routes, node) {
        if (head->is_tried || head->waits || strcmp(head->name, name) != 0)
            continue;
        head->is_tried = true;
        log_warn("saved route dropped", FIELD_TEXT("route", name),
                 FIELD_TEXT("error", "its source pool is not on this machine yet"));
    }
}

void revival_for_plan(struct plan *plan)
{
    /* A name that fails to resolve just now must not end the games of a route that ran. */
    for (struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (step->lack_key && relay_recall(plan->relay, step))
            step->lack_key = NULL;
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (plan->is_restart && plan->may_wait && lacks_pool(plan->relay, step))
            pass_over(plan->relay, step->spec->name);
    LIST_EACH_OF (struct saved_route, head, &plan->relay->saved_routes, node) {
        struct route_spec *base = head->is_tried ? NULL : successor_of(plan, head);

        if (base)
            try_revival(plan->relay, head, base);
    }
}

void revival_finish(struct relay *relay, struct route_spec *defaults)
{
    LIST_EACH_OF (struct saved_route, head, &relay->saved_routes, node)
        if (!head->is_tried)
            try_revival(relay, head, defaults);
    revival_forget(relay);
}

void revival_forget(struct relay *relay)
{
    LIST_EACH_OF (struct saved_route, head, &relay->saved_routes, node)
        free(head);
    list_init(&relay->saved_routes);
}
