#include "control/change.h"

#include "io/udp.h"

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
    struct change_result result;
    struct step steps[];
};

/* Goes with the text that is in the result. Returns false. */
static bool refuse(struct plan *plan, enum change_status status, const char *key)
{
    plan->result.status = status;
    plan->result.key = key;
    return false;
}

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

static bool check_against_others(struct plan *plan)
{
    size_t total = plan->request.count;

    for (struct route *other = NULL; (other = relay_next_route(plan->relay, other));) {
        if (is_leaving(plan, other))
            continue;
        total++;
        for (size_t i = 0; i < plan->request.count; i++) {
            const struct route_spec *spec = plan->steps[i].spec;

            if (has_name(other, spec)) {
                error_set(&plan->result.err, "there already is a route \"%s\"", spec->name);
                return refuse(plan, CHANGE_CONFLICT, "name");
            }
            if (shares_port(spec, other)) {
                error_set(&plan->result.err,
                          "cannot listen on \"%s\": the route \"%s\" has that port",
                          addr_text(&spec->listen).text, route_spec_of(other)->name);
                return refuse(plan, CHANGE_CONFLICT, "listen");
            }
        }
    }
    if (total <= ROUTES_MAX)
        return true;
    error_set(&plan->result.err, "there can be at most %d routes", ROUTES_MAX);
    return refuse(plan, CHANGE_INVALID, NULL);
}

static bool leads_to(const struct route *from, const struct route *to)
{
    struct addr listen = route_listen(to);
    struct addr server = route_server(from);

    return route_spec_of(from)->transport == TRANSPORT_SERVER &&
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

static bool check_for_loops(struct plan *plan)
{
    for (size_t i = 0; i < plan->request.count; i++) {
        const struct step *step = &plan->steps[i];
        const struct route *hop = step->route;

        for (int hops = 0; hop && hops < ROUTES_MAX; hops++) {
            hop = next_hop(plan, hop);
            if (hop != step->route)
                continue;
            error_set(&plan->result.err,
                      "server \"%s\" leads back to the route \"%s\" itself: name the game "
                      "server's own port",
                      endpoint_text(&step->spec->server).text, step->spec->name);
            return refuse(plan, CHANGE_INVALID, "server");
        }
    }
    return true;
}

/* A socket passes only to the route that follows its own, so the holder may be midlane itself. */
static void explain_port_in_use(struct plan *plan, const struct step *step)
{
    for (struct route *old = NULL; (old = relay_next_route(plan->relay, old));)
        if (old != step->before && shares_port(step->spec, old))
            error_set(&plan->result.err,
                      "cannot listen on \"%s\": the route \"%s\" still has that port (split or "
                      "join port ranges in two reloads: free the port, then use it)",
                      addr_text(&step->spec->listen).text, route_spec_of(old)->name);
}

static bool refuse_step(struct plan *plan, const struct step *step, int cause)
{
    const struct route_spec *spec = step->spec;

    if (cause == EADDRINUSE)
        explain_port_in_use(plan, step);
    if (plan->request.count > 1)
        error_prefix(&plan->result.err, "route \"%s\": ", spec->name);
    if (cause == EADDRINUSE)
        return refuse(plan, CHANGE_CONFLICT, "listen");
    if (cause == EINVAL &&
        udp_reaches(&spec->listen, spec->port_count, &step->server, spec->port_count))
        return refuse(plan, CHANGE_INVALID, "server");
    if (cause == EINVAL && spec->source_pool.mode == POOL_RANGE)
        return refuse(plan, CHANGE_INVALID, "source_pool");
    if (cause == EINVAL || cause == EADDRNOTAVAIL || cause == EACCES)
        return refuse(plan, CHANGE_INVALID, "listen");
    return refuse(plan, CHANGE_FAILED, NULL);
}

static bool prepare(struct plan *plan)
{
    if (!check_against_others(plan))
        return false;
    find_predecessors(plan, true);
    find_predecessors(plan, false);
    for (size_t i = 0; i < plan->request.count; i++) {
        struct step *step = &plan->steps[i];

        step->route =
            relay_prepare(plan->relay, step->spec, &step->server, step->before, &plan->result.err);
        if (!step->route)
            return refuse_step(plan, step, errno);
    }
    return check_for_loops(plan);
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
    control_reap_soon(control);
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

    if (plan->result.status == CHANGE_DONE && request->still_wanted &&
        !request->still_wanted(request)) {
        error_set(&plan->result.err, "a later reload has taken its place");
        refuse(plan, CHANGE_CONFLICT, NULL);
    }
    if (plan->result.status == CHANGE_DONE && prepare(plan)) {
        commit(plan);
        plan->result.route = request->count ? plan->steps[0].route : NULL;
    } else {
        for (size_t i = 0; i < request->count; i++)
            relay_discard(plan->steps[i].route);
    }
    request->done(request, &plan->result);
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
    } else if (plan->result.status == CHANGE_DONE) {
        plan->result.err = *err;
        refuse(plan, CHANGE_INVALID, "server");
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

    if (!plan || !specs) {
        struct change_result result = { CHANGE_FAILED };

        free(plan);
        free(specs);
        error_no_memory(&result.err);
        request->done(request, &result);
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
