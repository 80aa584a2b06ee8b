#include "control/change.h"

#include "base/log.h"
#include "games/game.h"

#include <stdlib.h>

struct lookup {
    struct change *change;
    struct addr *addr;
};

struct change {
    struct change_request request;
    struct plan plan;
    size_t unresolved;
    struct lookup lookups[];
};

static void log_link(struct route *route, bool even_if_clean)
{
    struct route_info info;

    route_read(route, &info);
    if (even_if_clean || info.netem[UP] || info.netem[DOWN] || info.spec->scenario)
        log_info("netem active",
                 FIELD_TEXT("up", info.netem[UP] ? link_spec_text(info.netem[UP]) : "off"),
                 FIELD_TEXT("down", info.netem[DOWN] ? link_spec_text(info.netem[DOWN]) : "off"),
                 FIELD_COUNT("seed", info.seed), FIELD_TEXT("route", info.spec->name));
    route_info_fini(&info);
}

void control_log_link(struct route *route)
{
    log_link(route, false);
}

static void log_route(struct route *route)
{
    const struct route_spec *spec = route_spec_of(route);
    bool has_server = spec->transport == TRANSPORT_SERVER;
    struct addr listen = route_listen(route);
    struct addr server = route_server(route);

    log_link(route, spec->has_link_spec);
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->log_route)
            game_list[i]->log_route(spec, &listen);
    if (spec->transport != TRANSPORT_SHIM)
        log_info("listening", FIELD_ADDR("listen", &listen),
                 FIELD_TEXT("server", has_server ? endpoint_text(&spec->server).text : NULL),
                 FIELD_ADDR("resolved", spec->server.host[0] ? &server : NULL),
                 FIELD_TEXT("route", spec->name), FIELD_TEXT("protocol", spec->game->name),
                 spec->port_count > 1 ? FIELD_COUNT("ports", spec->port_count) : FIELD_END);
}

void change_announce_stop(struct control *control, struct route *route, bool followed)
{
    struct addr listen = route_listen(route);

    control_announce_route(control, route, ROUTE_STOPPING);
    control_reap_soon(control);
    if (!followed)
        log_info("route removed", FIELD_TEXT("route", route_spec_of(route)->name),
                 FIELD_ADDR("listen", &listen));
}

static const struct change_request *request_of(const struct plan *plan)
{
    return &CONTAINER_OF(plan, struct change, plan)->request;
}

static bool replaces(const struct plan *plan, const struct route *route)
{
    return request_of(plan)->replaces && request_of(plan)->replaces(request_of(plan), route);
}

static void on_stopping(const struct plan *plan, struct route *route, bool followed)
{
    change_announce_stop(request_of(plan)->control, route, followed);
}

static void start(struct control *control, const struct plan_step *step)
{
    control_announce_route(control, step->route, step->is_update ? ROUTE_CHANGED : ROUTE_STARTED);
    if (!step->is_update) {
        route_start(step->route);
        log_route(step->route);
    } else if (step->changes_link) {
        control_log_link(step->route);
    }
}

static void conclude(struct change *change)
{
    const struct change_request *request = &change->request;
    struct plan *plan = &change->plan;

    if (plan->result.status == CHANGE_DONE && request->still_wanted &&
        !request->still_wanted(request)) {
        plan->result.status = CHANGE_CONFLICT;
        error_set(&plan->result.err, "a later reload has taken its place");
    }
    if (plan->result.status == CHANGE_DONE && plan_apply(plan))
        for (size_t i = 0; i < plan->count; i++)
            start(request->control, &plan->steps[i]);
    request->done(request, &plan->result);
    for (size_t i = 0; i < plan->count; i++)
        route_spec_unref(request->specs[i]);
    free(request->specs);
    free(plan->steps);
    free(change);
}

static void on_resolved(void *arg, const struct addr *addr, const struct error *err)
{
    const struct lookup *lookup = arg;
    struct change *change = lookup->change;

    if (addr)
        *lookup->addr = *addr;
    else if (change->plan.result.status == CHANGE_DONE)
        change->plan.result = (struct change_result){ CHANGE_INVALID, NULL, *err, "server" };
    if (--change->unresolved == 0)
        conclude(change);
}

static void resolve(struct change *change, size_t index)
{
    struct plan_step *step = &change->plan.steps[index];
    const struct route *running = relay_find_route(change->plan.relay, step->spec->name);

    /* A server that has not changed keeps its address, so that a DNS outage fails no reload. */
    if (running && endpoint_equal(&route_spec_of(running)->server, &step->spec->server)) {
        step->server = route_server(running);
        return;
    }
    change->unresolved++;
    change->lookups[index] = (struct lookup){ change, &step->server };
    resolver_lookup(&change->request.control->resolver, &step->spec->server, NULL, on_resolved,
                    &change->lookups[index]);
}

void change_run(const struct change_request *request)
{
    size_t count = request->count;
    struct change *change = calloc(1, sizeof *change + count * sizeof(struct lookup));
    struct route_spec **specs = calloc(count + 1, sizeof(struct route_spec *));
    struct plan_step *steps = calloc(count + 1, sizeof *steps);

    if (!change || !specs || !steps) {
        struct change_result result = { CHANGE_FAILED };

        free(change);
        free(specs);
        free(steps);
        error_no_memory(&result.err);
        request->done(request, &result);
        return;
    }
    change->request = *request;
    change->request.specs = specs;
    change->plan = (struct plan){ request->control->relay, steps, count, replaces, on_stopping };
    /* One more than there are lookups, until all of them have been started. */
    change->unresolved = 1;
    for (size_t i = 0; i < count; i++) {
        steps[i].spec = specs[i] = route_spec_ref(request->specs[i]);
        resolve(change, i);
    }
    if (--change->unresolved == 0)
        conclude(change);
}
