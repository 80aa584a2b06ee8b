#include "control/plan.h"

#include "relay/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct step {
    struct plan *plan;
    struct route_spec *spec;
    struct addr server;
    struct route *before;
    struct route *route;
    bool is_update;
    bool changes_link;
};

struct plan {
    struct plan_request request;
    struct relay *relay;
    size_t unresolved;
    enum change_status status;
    struct error err;
    struct step steps[];
};

static bool is_leaving(const struct plan *plan, const struct route *route)
{
    return plan->request.replaces && plan->request.replaces(&plan->request, route);
}

static bool is_followed(const struct plan *plan, const struct route *route)
{
    for (size_t i = 0; i < plan->request.count; i++)
        if (plan->steps[i].before == route)
            return true;
    return false;
}

static bool shares_port(const struct route_spec *spec, const struct route *route)
{
    const struct route_spec *running = route_spec_of(route);
    struct route_spec bound = { .listen = route_listen(route), .port_count = running->port_count };

    return route_specs_clash(spec, &bound);
}

static bool has_name(const struct route *route, const struct route_spec *spec)
{
    return strcmp(route_spec_of(route)->name, spec->name) == 0;
}

/* A port that stays open keeps its socket, first for the route that had it and then for any. */
static void find_predecessors(struct plan *plan, bool by_name)
{
    for (size_t i = 0; i < plan->request.count; i++) {
        struct step *step = &plan->steps[i];

        for (struct route *old = NULL;
             !step->before && (old = relay_next_route(plan->relay, old));) {
            bool stays = shares_port(step->spec, old) ||
                         (by_name && addr_equal(&step->spec->listen, &route_spec_of(old)->listen));

            if (stays && (!by_name || has_name(old, step->spec)) && is_leaving(plan, old) &&
                !is_followed(plan, old))
                step->before = old;
        }
    }
}

static enum change_status check_against_others(struct plan *plan)
{
    size_t total = plan->request.count;

    for (struct route *other = NULL; (other = relay_next_route(plan->relay, other));) {
        if (is_leaving(plan, other))
            continue;
        total++;
        for (size_t i = 0; i < plan->request.count; i++) {
            const struct route_spec *spec = plan->steps[i].spec;

            if (has_name(other, spec))
                error_set(&plan->err, "there already is a route \"%s\"", spec->name);
            else if (shares_port(spec, other))
                error_set(&plan->err, "cannot listen on \"%s\": the route \"%s\" has that port",
                          addr_text(&spec->listen).text, route_spec_of(other)->name);
            else
                continue;
            return CHANGE_CONFLICT;
        }
    }
    if (total <= ROUTES_MAX)
        return CHANGE_DONE;
    error_set(&plan->err, "there can be at most %d routes", ROUTES_MAX);
    return CHANGE_INVALID;
}

static bool leads_to(const struct route *from, const struct route *to)
{
    struct addr listen = route_listen(to);
    struct addr server = route_server(from);

    return route_spec_of(from)->addressing == ADDRESSING_SERVER &&
           udp_reaches(&listen, route_spec_of(to)->port_count, &server,
                       route_spec_of(from)->port_count);
}

/* The route that this one's datagrams would arrive at, once the plan stands. */
static const struct route *next_hop(const struct plan *plan, const struct route *from)
{
    struct route *other = NULL;

    for (size_t i = 0; i < plan->request.count; i++)
        if (leads_to(from, plan->steps[i].route))
            return plan->steps[i].route;
    while ((other = relay_next_route(plan->relay, other)))
        if (leads_to(from, other) && !is_leaving(plan, other))
            break;
    return other;
}

static enum change_status check_for_loops(struct plan *plan)
{
    for (size_t i = 0; i < plan->request.count; i++) {
        const struct step *step = &plan->steps[i];
        const struct route *hop = step->route;

        for (int hops = 0; hop && hops < ROUTES_MAX; hops++) {
            hop = next_hop(plan, hop);
            if (hop != step->route)
                continue;
            error_set(&plan->err,
                      "server \"%s\" leads back to the route \"%s\" itself: name the game "
                      "server's own port",
                      endpoint_text(&step->spec->server).text, step->spec->name);
            return CHANGE_INVALID;
        }
    }
    return CHANGE_DONE;
}

static enum change_status prepare(struct plan *plan)
{
    enum change_status status = check_against_others(plan);

    find_predecessors(plan, true);
    find_predecessors(plan, false);
    for (size_t i = 0; status == CHANGE_DONE && i < plan->request.count; i++) {
        struct step *step = &plan->steps[i];

        step->route =
            relay_prepare(plan->relay, step->spec, &step->server, step->before, &plan->err);
        if (step->route)
            continue;
        if (errno == EADDRINUSE)
            status = CHANGE_CONFLICT;
        else if (errno == EINVAL || errno == EADDRNOTAVAIL || errno == EACCES)
            status = CHANGE_INVALID;
        else
            status = CHANGE_FAILED;
        if (plan->request.count > 1)
            error_prefix(&plan->err, "route \"%s\": ", step->spec->name);
    }
    return status == CHANGE_DONE ? check_for_loops(plan) : status;
}

static bool links_differ(const struct route_spec *a, const struct route_spec *b)
{
    return !link_spec_equal(a->netem[UP], b->netem[UP]) ||
           !link_spec_equal(a->netem[DOWN], b->netem[DOWN]);
}

static void commit(struct plan *plan)
{
    struct control *control = plan->request.control;

    for (struct route *old = relay_next_route(plan->relay, NULL), *next; old; old = next) {
        next = relay_next_route(plan->relay, old);
        if (is_leaving(plan, old) && !is_followed(plan, old))
            control_remove_route(control, old);
    }
    for (size_t i = 0; i < plan->request.count; i++) {
        struct step *step = &plan->steps[i];

        step->is_update = route_is_update(step->route);
        step->changes_link =
            step->is_update && links_differ(route_spec_of(step->before), step->spec);
        if (step->before && !step->is_update)
            control_announce_route(control, step->before, ROUTE_STOPPING);
        step->route = relay_commit(plan->relay, step->route);
    }
    for (size_t i = 0; i < plan->request.count; i++) {
        const struct step *step = &plan->steps[i];

        control_announce_route(control, step->route,
                               step->is_update ? ROUTE_CHANGED : ROUTE_STARTED);
        if (!step->is_update) {
            route_start(step->route);
            control_log_route(step->route);
        } else if (step->changes_link) {
            control_log_link(step->route);
        }
    }
}

static void conclude(struct plan *plan)
{
    const struct plan_request *request = &plan->request;

    if (plan->status == CHANGE_DONE && request->still_wanted && !request->still_wanted(request)) {
        plan->status = CHANGE_CONFLICT;
        error_set(&plan->err, "a later reload has taken its place");
    }
    if (plan->status == CHANGE_DONE)
        plan->status = prepare(plan);
    if (plan->status == CHANGE_DONE)
        commit(plan);
    for (size_t i = 0; plan->status != CHANGE_DONE && i < request->count; i++) {
        relay_discard(plan->steps[i].route);
        plan->steps[i].route = NULL;
    }
    request->done(request, plan->status, request->count ? plan->steps[0].route : NULL, &plan->err);
    for (size_t i = 0; i < request->count; i++)
        route_spec_unref(request->specs[i]);
    free(request->specs);
    free(plan);
}

static void on_resolved(void *arg, const struct addr *addr, const struct error *err)
{
    struct step *step = arg;
    struct plan *plan = step->plan;

    if (addr) {
        step->server = *addr;
    } else if (plan->status == CHANGE_DONE) {
        plan->status = CHANGE_INVALID;
        plan->err = *err;
    }
    if (--plan->unresolved == 0)
        conclude(plan);
}

static void resolve(struct step *step)
{
    struct plan *plan = step->plan;
    const struct route *running = relay_find_route(plan->relay, step->spec->name);

    /* A server that has not changed keeps its address, so that a DNS outage fails no reload. */
    if (running && endpoint_equal(&route_spec_of(running)->server, &step->spec->server)) {
        step->server = route_server(running);
        return;
    }
    plan->unresolved++;
    resolver_lookup(&plan->request.control->resolver, &step->spec->server, NULL, on_resolved, step);
}

void plan_run(const struct plan_request *request)
{
    struct plan *plan = calloc(1, sizeof *plan + request->count * sizeof(struct step));
    struct route_spec **specs = calloc(request->count + 1, sizeof(struct route_spec *));
    struct error err;

    if (!plan || !specs) {
        free(plan);
        free(specs);
        error_no_memory(&err);
        request->done(request, CHANGE_FAILED, NULL, &err);
        return;
    }
    plan->request = *request;
    plan->request.specs = specs;
    plan->relay = request->control->relay;
    /* One more than there are lookups, until all of them have been started. */
    plan->unresolved = 1;
    for (size_t i = 0; i < request->count; i++) {
        specs[i] = route_spec_ref(request->specs[i]);
        plan->steps[i] = (struct step){ .plan = plan, .spec = specs[i] };
        resolve(&plan->steps[i]);
    }
    if (--plan->unresolved == 0)
        conclude(plan);
}
