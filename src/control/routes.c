#include "control/routes.h"

#include "base/log.h"
#include "config/options.h"
#include "control/core.h"
#include "games/game.h"

#include <stdlib.h>
#include <string.h>

enum { LOOKUPS_PER_STEP = SERVERS_MAX + 1 };

struct request {
    struct control *control;
    change_done *done; /* May be NULL. */
    void *arg;
    bool replaces_namesake;
    uint64_t reload;       /* Its number, or 0 if this is none. */
    struct config *config; /* What a reload has read. */
    bool may_wait;
    uint64_t retried_id; /* The waiting route that this is to start, or 0. */
};

struct lookup {
    struct change *change;
    struct plan_step *step;
    const char *key;
    struct addr *addr;
    bool is_optional; /* The address that is there will do. */
};

/* A request that waits for its servers' names. */
struct change {
    struct request request;
    struct plan plan;
    size_t unresolved;
    struct lookup lookups[];
};

static void log_link(struct route *route, bool even_if_clean)
{
    struct route_info info;

    route_read(route, &info);
    if (even_if_clean || info.netem[UP] || info.netem[DOWN] || info.spec->scenario ||
        info.spec->links)
        log_info("netem active",
                 FIELD_TEXT("up", info.netem[UP] ? link_spec_text(info.netem[UP]) : "off"),
                 FIELD_TEXT("down", info.netem[DOWN] ? link_spec_text(info.netem[DOWN]) : "off"),
                 FIELD_COUNT("seed", info.seed), FIELD_TEXT("route", info.spec->name));
    link_specs_warn(info.netem, info.spec->name, 0);
    for (size_t i = 0; i < named_links_count(info.spec->links); i++)
        link_specs_warn(info.spec->links->items[i].link.netem, info.spec->name, 0);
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
    struct endpoint bound = spec->listen;

    bound.host[0] = 0;
    bound.addr = listen;
    log_link(route, spec->has_link_spec);
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->log_route)
            game_list[i]->log_route(spec, &listen);
    if (spec->transport != TRANSPORT_RUN)
        log_info("listening", FIELD_TEXT("listen", endpoint_text(&bound).text),
                 FIELD_TEXT("server", has_server ? endpoint_text(&spec->server).text : NULL),
                 FIELD_ADDR("resolved", spec->server.host[0] ? &server : NULL),
                 FIELD_TEXT("route", spec->name), FIELD_TEXT("protocol", spec->game->name),
                 spec->port_count > 1 ? FIELD_COUNT("ports", spec->port_count) : FIELD_END);
}

static void announce_stop(struct control *control, struct route *route, bool followed)
{
    struct addr listen = route_listen(route);

    if (!route_wait(route))
        control_announce_route(control, route, ROUTE_STOPPING);
    control_reap_soon(control);
    if (!followed)
        log_info("route removed", FIELD_TEXT("route", route_spec_of(route)->name),
                 FIELD_ADDR("listen", &listen));
}

bool control_route_is_configured(const struct control *control, const struct route *route)
{
    for (size_t i = 0; i < control->config->route_count; i++)
        if (control->config->routes[i] == route_spec_of(route))
            return true;
    return false;
}

static bool replaces(const struct plan *plan, const struct route *route)
{
    const struct request *request = &CONTAINER_OF(plan, struct change, plan)->request;

    if (request->reload)
        return control_route_is_configured(request->control, route);
    return request->replaces_namesake &&
           strcmp(route_spec_of(route)->name, plan->steps[0].spec->name) == 0;
}

static void on_stopping(const struct plan *plan, struct route *route, bool followed)
{
    announce_stop(CONTAINER_OF(plan, struct change, plan)->request.control, route, followed);
}

static void log_wait(const struct route *route)
{
    log_warn("route waiting", FIELD_TEXT("route", route_spec_of(route)->name),
             FIELD_TEXT("error", route_wait(route)->why.text));
}

static void start(struct control *control, const struct plan_step *step)
{
    if (route_wait(step->route)) {
        log_wait(step->route);
        return;
    }
    control_announce_route(control, step->route, step->is_update ? ROUTE_CHANGED : ROUTE_STARTED);
    if (!step->is_update) {
        route_start(step->route);
        log_route(step->route);
    } else if (step->changes_link) {
        control_log_link(step->route);
    }
}

const char *control_next_restart_key(const struct control *control, size_t *row)
{
    while (option_at(*row)) {
        const struct option_row *option = option_at((*row)++);

        if (option_needs_restart(option, control->first_config, control->config))
            return option->key;
    }
    return NULL;
}

static void adopt_config(struct control *control, struct config *config)
{
    const char *key;

    if (control->config != control->first_config)
        config_free(control->config);
    control->config = config;
    log_set_level(config->log.level);
    for (size_t row = 0; (key = control_next_restart_key(control, &row));)
        log_warn("this setting changes only with a restart", FIELD_TEXT("key", key));
    log_info("reloaded", FIELD_TEXT("config", config->path),
             FIELD_COUNT("routes", config->route_count));
}

/* Whatever is in its way, it goes on waiting: nobody is there to be told of a failure. */
static void finish_retry(struct control *control, uint64_t id, const struct change_result *result)
{
    const struct route *route = relay_route_by_id(control->relay, id);
    struct route_wait *wait = route ? route_wait(route) : NULL;

    if (!wait || control->quitting)
        return;
    wait->is_being_tried = false;
    if (result->status != CHANGE_DONE && strcmp(wait->why.text, result->err.text) != 0) {
        wait->why = result->err;
        log_wait(route);
    }
}

static void finish(const struct request *request, const struct change_result *result)
{
    if (request->reload && result->status == CHANGE_DONE) {
        adopt_config(request->control, request->config);
    } else if (request->reload) {
        config_free(request->config);
        log_error("reload failed: the old config stays", FIELD_TEXT("error", result->err.text));
    } else if (request->retried_id) {
        finish_retry(request->control, request->retried_id, result);
    }
    if (request->done)
        request->done(request->arg, result);
}

/* A retry yields to a reload, which has counted on the route's waiting. */
static bool is_outdated_retry(const struct request *request)
{
    const struct control *control = request->control;

    return request->retried_id && (control->quitting || control->reloads_under_way ||
                                   !relay_route_by_id(control->relay, request->retried_id));
}

static void conclude(struct change *change)
{
    const struct request *request = &change->request;
    struct plan *plan = &change->plan;

    if (plan->result.status == CHANGE_DONE && request->reload &&
        request->reload != request->control->last_reload) {
        plan->result.status = CHANGE_CONFLICT;
        error_set(&plan->result.err, "a later reload has taken its place");
    }
    request->control->reloads_under_way -= request->reload != 0;
    plan->may_wait = request->may_wait && !request->control->quitting;
    if (plan->result.status == CHANGE_DONE && !is_outdated_retry(request) && plan_apply(plan))
        for (size_t i = 0; i < plan->count; i++)
            start(request->control, &plan->steps[i]);
    finish(request, &plan->result);
    for (size_t i = 0; i < plan->count; i++)
        route_spec_unref(plan->steps[i].spec);
    free(plan->steps);
    free(change);
}

static void on_resolved(void *arg, const struct resolved *found, const struct error *err)
{
    const struct lookup *lookup = arg;
    struct change *change = lookup->change;

    if (found) {
        *lookup->addr = found->best;
    } else if (!lookup->is_optional && !lookup->step->lack_key) {
        lookup->step->lack = *err;
        lookup->step->lack_key = lookup->key;
    }
    if (--change->unresolved == 0)
        conclude(change);
}

static const struct route *running_namesake(const struct change *change,
                                            const struct plan_step *step)
{
    const struct route *route = relay_find_route(change->plan.relay, step->spec->name);

    return route && !route_wait(route) ? route : NULL;
}

/* A server that has not changed keeps its address, so that a DNS outage fails no reload. */
static bool keep_address(const struct route *running, const struct endpoint *server,
                         struct addr *addr)
{
    const struct endpoint *old;

    for (size_t i = 0; running && (old = route_spec_server(route_spec_of(running), i)); i++) {
        if (endpoint_equal(old, server)) {
            *addr = route_servers(running)->addrs[i];
            return true;
        }
    }
    return false;
}

static void resolve(struct change *change, size_t index)
{
    struct plan_step *step = &change->plan.steps[index];
    const struct route *running = running_namesake(change, step);
    const struct endpoint *server;

    for (size_t i = 0; (server = route_spec_server(step->spec, i)); step->servers.count = ++i) {
        struct lookup *lookup = &change->lookups[index * LOOKUPS_PER_STEP + i];

        *lookup = (struct lookup){ change, step, i ? "backup_server" : "server",
                                   &step->servers.addrs[i] };
        if (keep_address(running, server, lookup->addr))
            continue;
        change->unresolved++;
        resolver_lookup(&change->request.control->resolver, server, NULL, on_resolved, lookup);
    }
}

/* A reload follows a name that has moved, and keeps the address of one that does not resolve. */
static void resolve_listen(struct change *change, size_t index)
{
    struct plan_step *step = &change->plan.steps[index];
    struct lookup *lookup = &change->lookups[index * LOOKUPS_PER_STEP + SERVERS_MAX];
    const struct endpoint *listen = &step->spec->listen;
    const struct route *running = running_namesake(change, step);

    *lookup = (struct lookup){ change, step, "listen", &step->listen };
    lookup->is_optional = running && endpoint_equal(&route_spec_of(running)->listen, listen);
    if (lookup->is_optional) {
        step->listen = route_listen(running);
        step->listen.port = listen->addr.port;
    }
    change->unresolved++;
    resolver_lookup(&change->request.control->resolver, listen, &step->listen, on_resolved, lookup);
}

/* With `lack`, which may be NULL, nothing is looked up or tried. */
static void change_run(const struct request *request, struct route_spec *const specs[],
                       size_t count, const struct change_result *lack)
{
    struct change *change =
        calloc(1, sizeof *change + count * LOOKUPS_PER_STEP * sizeof(struct lookup));
    struct plan_step *steps = calloc(count + 1, sizeof *steps);

    if (!change || !steps) {
        struct change_result result = { CHANGE_FAILED };

        free(change);
        free(steps);
        error_no_memory(&result.err);
        finish(request, &result);
        return;
    }
    change->request = *request;
    request->control->reloads_under_way += request->reload != 0;
    change->plan = (struct plan){ request->control->relay, steps, count, replaces, on_stopping };
    /* One more than there are lookups, until all of them have been started. */
    change->unresolved = 1;
    for (size_t i = 0; i < count; i++) {
        steps[i].spec = specs[i];
        route_spec_ref(specs[i]);
        if (lack) {
            steps[i].lack = lack->err;
            steps[i].lack_key = lack->key;
            if (!endpoint_has_name(&specs[i]->listen))
                steps[i].listen = specs[i]->listen.addr;
            continue;
        }
        resolve(change, i);
        resolve_listen(change, i);
    }
    if (--change->unresolved == 0)
        conclude(change);
}

struct start {
    bool finished;
    struct change_result result;
};

static void on_started(void *start, const struct change_result *result)
{
    *(struct start *)start = (struct start){ true, *result };
}

bool control_start(struct control *control, struct error *err)
{
    const struct config *config = control->config;
    struct start start = { 0 };

    change_run(
        &(struct request){ control, on_started, &start, .may_wait = config->wait_for_network },
        config->routes, config->route_count, NULL);
    while (!start.finished && !control->quitting)
        event_base_loop(control->base, EVLOOP_ONCE);
    if (start.finished) {
        *err = start.result.err;
        if (start.result.is_early && option_is_flag(option_find("wait_for_network"), config->mode))
            error_set(err, "%s; " CONTROL_WAIT_HINT, start.result.err.text);
        return start.result.status == CHANGE_DONE;
    }
    /* Being told to stop is no failure to start. */
    resolver_stop(&control->resolver);
    return true;
}

void control_put_route(struct control *control, struct route_spec *spec, bool replace,
                       change_done *done, void *arg)
{
    change_run(&(struct request){ control, done, arg, replace }, &spec, 1, NULL);
}

void control_put_waiting_route(struct control *control, struct route_spec *spec,
                               const struct change_result *failure, change_done *done, void *arg)
{
    change_run(&(struct request){ control, done, arg, .may_wait = true }, &spec, 1, failure);
}

void control_retry_routes(struct control *control)
{
    for (struct route *route = relay_next_route(control->relay, NULL), *next; route; route = next) {
        struct route_wait *wait = route_wait(route);
        struct route_spec *spec = route_spec_of(route);

        next = relay_next_route(control->relay, route);
        if (!wait || wait->is_being_tried)
            continue;
        wait->is_being_tried = true;
        change_run(
            &(struct request){ control, .replaces_namesake = true, .retried_id = route_id(route) },
            &spec, 1, NULL);
    }
}

void control_remove_route(struct control *control, struct route *route)
{
    announce_stop(control, route, false);
    relay_remove(control->relay, route);
}

void control_reload(struct control *control, change_done *done, void *arg)
{
    struct request request = { control, done, arg, .reload = control->last_reload + 1 };
    struct error err;

    if (control->config->path)
        request.config = config_reload(control->config, &err);
    else
        error_set(&err, "there is no config file to read again (start midlane with --config)");
    if (!request.config) {
        finish(&request, &(struct change_result){ .status = CHANGE_INVALID, .err = err });
        return;
    }
    control->last_reload = request.reload;
    request.may_wait = request.config->wait_for_network;
    change_run(&request, request.config->routes, request.config->route_count, NULL);
}
