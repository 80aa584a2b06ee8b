#include "control/routes.h"

#include "base/log.h"
#include "base/range_set.h"
#include "config/access_lists.h"
#include "config/options.h"
#include "control/core.h"
#include "control/plan_lookups.h"
#include "control/route_news.h"
#include "games/game.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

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

/* A request that waits for its servers' names. */
struct change {
    struct request request;
    struct plan plan;
};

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
    route_news_stop(CONTAINER_OF(plan, struct change, plan)->request.control, route, followed);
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

static void log_list(const struct range_file *file, enum access_kind kind)
{
    log_info("list read", FIELD_TEXT("list", access_kind_name(kind)),
             FIELD_TEXT("file", file->path), FIELD_COUNT("entries", range_set_added(file->set)));
}

static void log_lists(const struct config *config)
{
    access_lists_visit(config, log_list);
    access_lists_warn(config);
}

static void follow_lists(struct control *control, struct route *route)
{
    struct route_spec *spec;

    if (route_wait(route) || !access_lists_lag(route_spec_of(route), control->config))
        return;
    spec = access_lists_follow(route_spec_of(route), control->config);
    if (spec)
        route_update(route, spec, route_servers(route));
    else
        log_error("out of memory: a route keeps its old lists",
                  FIELD_TEXT("route", route_spec_of(route)->name));
    route_spec_unref(spec);
}

static void adopt_config(struct control *control, struct config *config)
{
    const char *key;

    if (control->config != control->first_config)
        config_free(control->config);
    control->config = config;
    log_set_level(config->log.level);
    log_lists(config);
    for (struct route *route = NULL; (route = relay_next_route(control->relay, route));)
        follow_lists(control, route);
    access_lists_release(control->first_config);
    /* glibc would keep the pages of the old lists. */
    malloc_trim(0);
    for (size_t row = 0; (key = control_next_restart_key(control, &row));)
        log_warn("this setting changes only with a restart", FIELD_TEXT("key", key));
    log_info("reloaded", FIELD_TEXT("config", config->path ? config->path : ""),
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
        route_news_wait(route);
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

static void conclude(struct plan *plan)
{
    struct change *change = CONTAINER_OF(plan, struct change, plan);
    const struct request *request = &change->request;

    if (plan->result.status == CHANGE_DONE && request->reload &&
        request->reload != request->control->last_reload) {
        plan->result.status = CHANGE_CONFLICT;
        error_set(&plan->result.err, "a later reload has taken its place");
    }
    request->control->reloads_under_way -= request->reload != 0;
    if (request->reload && request->config)
        games_carry_over(request->config->defaults, request->control->config->defaults);
    plan->may_wait = request->may_wait && !request->control->quitting;
    plan->is_restart =
        request->control->checkpoint && request->control->checkpoint->use == CHECKPOINT_FOR_RESTART;
    if (plan->result.status == CHANGE_DONE && !is_outdated_retry(request) && plan_apply(plan))
        for (size_t i = 0; i < plan->count; i++)
            route_news_start(request->control, &plan->steps[i]);
    /* A reload may have passed while these waited for the network or for a name. */
    for (size_t i = 0; i < plan->count && !request->reload; i++) {
        struct route *route = relay_find_route(plan->relay, plan->steps[i].spec->name);

        if (route)
            follow_lists(request->control, route);
    }
    finish(request, &plan->result);
    for (size_t i = 0; i < plan->count; i++)
        route_spec_unref(plan->steps[i].spec);
    free(plan->steps);
    free(change);
}

/* With `lack`, which may be NULL, nothing is looked up or tried. */
static void change_run(const struct request *request, struct route_spec *const specs[],
                       size_t count, const struct change_result *lack)
{
    struct change *change = calloc(1, sizeof *change);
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
    for (size_t i = 0; i < count; i++) {
        steps[i].spec = specs[i];
        route_spec_ref(specs[i]);
        if (lack) {
            steps[i].lack = lack->err;
            steps[i].lack_key = lack->key;
            if (!endpoint_has_name(&specs[i]->listen))
                steps[i].listen = specs[i]->listen.addr;
        }
    }
    if (lack)
        conclude(&change->plan);
    else
        plan_look_up(&request->control->resolver, &change->plan, conclude);
}

struct start {
    bool finished;
    struct change_result result;
};

static void on_started(void *start, const struct change_result *result)
{
    *(struct start *)start = (struct start){ true, *result };
}

/* Its name may be as slow to fail as before, and the other routes' players are waiting. */
static const struct error *kept_wait_of(const struct control *control,
                                        const struct route_spec *spec)
{
    for (size_t i = 0; control->config->wait_for_network && i < control->kept_wait_count; i++)
        if (strcmp(control->kept_waits[i].route, spec->name) == 0)
            return &control->kept_waits[i].why;
    return NULL;
}

static void start_waiting_routes(struct control *control, struct start *start)
{
    const struct config *config = control->config;

    for (size_t i = 0; i < config->route_count && start->result.status == CHANGE_DONE; i++) {
        const struct error *why = kept_wait_of(control, config->routes[i]);

        if (why)
            control_put_waiting_route(control, config->routes[i],
                                      &(struct change_result){ .err = *why, .key = "server" },
                                      on_started, start);
    }
}

/* False if midlane was told to stop meanwhile. */
static bool start_routes(struct control *control, struct route_spec *const specs[], size_t count,
                         struct start *start)
{
    bool may_wait = control->config->wait_for_network;

    *start = (struct start){ 0 };
    change_run(&(struct request){ control, on_started, start, .may_wait = may_wait }, specs, count,
               NULL);
    while (!start->finished && !control->quitting)
        event_base_loop(control->base, EVLOOP_ONCE);
    return start->finished;
}

/* The old program is gone, so a route that has gone wrong since the check must not end the rest. */
static void start_those_that_can(struct control *control, struct route_spec *const specs[],
                                 size_t count, struct start *start)
{
    for (size_t i = 0; i < count && start_routes(control, &specs[i], 1, start); i++) {
        if (start->result.status != CHANGE_DONE)
            log_error("route not started: a reload tries again",
                      FIELD_TEXT("route", specs[i]->name),
                      FIELD_TEXT("error", start->result.err.text));
        start->result.status = CHANGE_DONE;
    }
}

bool control_start(struct control *control, struct error *err)
{
    const struct config *config = control->config;
    struct route_spec *specs[ROUTES_MAX];
    struct start start = { 0 };
    size_t count = 0;

    log_lists(config);
    for (size_t i = 0; i < config->route_count; i++)
        if (!kept_wait_of(control, config->routes[i]))
            specs[count++] = config->routes[i];
    if (start_routes(control, specs, count, &start) && start.result.status != CHANGE_DONE &&
        control->checkpoint && control->checkpoint->use == CHECKPOINT_FOR_UPGRADE)
        start_those_that_can(control, specs, count, &start);
    if (start.finished) {
        start_waiting_routes(control, &start);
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
    route_news_stop(control, route, false);
    relay_remove(control->relay, route);
}

void control_reload(struct control *control, change_done *done, void *arg)
{
    struct request request = { control, done, arg, .reload = control->last_reload + 1 };
    struct error err;

    if (control->config->path || access_lists_have_files(control->config))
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
