/* Starting, adding, removing and reloading routes. */
#include "control/change.h"

#include "base/log.h"
#include "config/options.h"

#include <string.h>

bool control_route_is_configured(const struct control *control, const struct route *route)
{
    for (size_t i = 0; i < control->config->route_count; i++)
        if (control->config->routes[i] == route_spec_of(route))
            return true;
    return false;
}

static void tell_caller(const struct change_request *request, const struct change_result *result)
{
    if (request->caller_done)
        request->caller_done(request->caller_arg, result);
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
    struct start start = { 0 };

    change_run(&(struct change_request){ .specs = control->config->routes,
                                         .count = control->config->route_count,
                                         .done = tell_caller,
                                         .control = control,
                                         .caller_done = on_started,
                                         .caller_arg = &start });
    while (!start.finished && !control->quitting)
        event_base_loop(control->base, EVLOOP_ONCE);
    if (start.finished) {
        *err = start.result.err;
        return start.result.status == CHANGE_DONE;
    }
    /* Being told to stop is no failure to start. */
    resolver_stop(&control->resolver);
    return true;
}

static bool has_same_name(const struct change_request *request, const struct route *route)
{
    return strcmp(route_spec_of(route)->name, request->specs[0]->name) == 0;
}

void control_put_route(struct control *control, struct route_spec *spec, bool replace,
                       change_done *done, void *arg)
{
    change_run(&(struct change_request){ .specs = &spec,
                                         .count = 1,
                                         .replaces = replace ? has_same_name : NULL,
                                         .done = tell_caller,
                                         .control = control,
                                         .caller_done = done,
                                         .caller_arg = arg });
}

void control_remove_route(struct control *control, struct route *route)
{
    change_announce_stop(control, route, false);
    relay_remove(control->relay, route);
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

static void warn_of_restart_keys(const struct control *control)
{
    const char *key;

    for (size_t row = 0; (key = control_next_restart_key(control, &row));)
        log_warn("this setting changes only with a restart", FIELD_TEXT("key", key));
}

static bool is_configured(const struct change_request *request, const struct route *route)
{
    return control_route_is_configured(request->control, route);
}

static bool is_latest_reload(const struct change_request *request)
{
    return request->number == request->control->last_reload;
}

static void on_reloaded(const struct change_request *request, const struct change_result *result)
{
    struct control *control = request->control;

    if (result->status == CHANGE_DONE) {
        if (control->config != control->first_config)
            config_free(control->config);
        control->config = request->config;
        log_set_level(control->config->log.level);
        warn_of_restart_keys(control);
        log_info("reloaded", FIELD_TEXT("config", control->config->path),
                 FIELD_COUNT("routes", control->config->route_count));
    } else {
        config_free(request->config);
        log_error("reload failed: the old config stays", FIELD_TEXT("error", result->err.text));
    }
    tell_caller(request, result);
}

void control_reload(struct control *control, change_done *done, void *arg)
{
    struct change_request request = { .replaces = is_configured,
                                      .still_wanted = is_latest_reload,
                                      .done = on_reloaded,
                                      .control = control,
                                      .caller_done = done,
                                      .caller_arg = arg };
    struct error err;

    if (control->config->path)
        request.config = config_reload(control->config, &err);
    else
        error_set(&err, "there is no config file to read again (start midlane with --config)");
    if (!request.config) {
        on_reloaded(&request, &(struct change_result){ .status = CHANGE_INVALID, .err = err });
        return;
    }
    request.specs = request.config->routes;
    request.count = request.config->route_count;
    request.number = ++control->last_reload;
    change_run(&request);
}
