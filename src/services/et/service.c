#include "services/et/service.h"

#include "base/log.h"
#include "base/loop.h"
#include "control/routes.h"
#include "services/et/api.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char own_route[] = "main";
static const struct timeval retry_interval = { 10, 0 };

struct et_control {
    struct watcher own_start; /* Watches only if the command's own route had to wait. */
    bool has_api;             /* The rest is unused without it. */
    struct et_api api;
    struct addr listen;
    struct http_server *http; /* NULL until its address exists. */
    struct event *retry;
};

static bool open_listener(struct et_control *et, struct error *err)
{
    struct http_settings settings = et_api_settings(&et->api, &et->listen);
    struct addr bound;

    et->http = http_server_new(control_base(et->api.registry.control), &settings, err);
    if (!et->http)
        return false;
    bound = http_server_address(et->http);
    log_info("control API listening", FIELD_ADDR("listen", &bound));
    if (ip_is_any(&bound.ip))
        log_warn("the control API is on every address and is not encrypted: give --control the "
                 "tunnel's address");
    return true;
}

static void on_retry(LOOP_ARG)
{
    struct et_control *et = arg;
    bool servers_wait = et_registry_start(&et->api.registry, false);
    struct error err;

    if (!et->http && !open_listener(et, &err) && errno != EADDRNOTAVAIL)
        log_error("the control API cannot start", FIELD_TEXT("error", err.text));
    if (servers_wait || !et->http)
        event_add(et->retry, &retry_interval);
}

/* A warning only: what is stored already can still be relayed, and the folder can be mended. */
static void warn_of_folder(struct control *control)
{
    const struct config *config = control_config(control);
    struct error err;

    if ((config->et.control.given || config->admin.given) &&
        !folder_check_writable(store_folder(control_store(control)), &err))
        log_warn("registrations and bans will fail", FIELD_TEXT("error", err.text),
                 FIELD_TEXT("hint", "give --state-dir a folder that this user can write to"));
}

static bool open_service(struct control *control, void **state, struct error *err)
{
    const struct config *config = control_config(control);
    struct et_control *et;

    warn_of_folder(control);
    if (config->route_count &&
        !store_open_ban_file(control_store(control), own_route, "bans.json", err))
        return false;
    et = calloc(1, sizeof *et);
    if (!et)
        return error_no_memory(err);
    et->has_api = config->et.control.given;
    if (!et->has_api) {
        *state = et;
        return true;
    }
    if (!et_registry_open(&et->api.registry, control, err)) {
        free(et);
        return false;
    }
    et->retry = evtimer_new(control_base(control), on_retry, et);
    et->api.token = *state;
    et->listen = config->et.control.addr;
    proofs_init(&et->api.proofs, control_base(control));
    *state = et;
    return true;
}

static bool await_listen(struct et_registry *registry, struct error *err)
{
    struct control *control = registry->control;

    if (et_registry_find_listen(registry, err))
        return true;
    while (registry->listen.under_way && !control_is_quitting(control))
        event_base_loop(control_base(control), EVLOOP_ONCE);
    return registry->listen.known || control_is_quitting(control) ||
           control_config(control)->wait_for_network ||
           error_set(err, "%s; " CONTROL_WAIT_HINT, registry->listen.why_not.text);
}

static void log_own_route(const struct route *own)
{
    struct addr server = route_server(own);

    et_log_registered(&server, route_listen(own).port, NULL, own_route);
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    (void)watcher;
    if (change == ROUTE_STARTED && strcmp(route_spec_of(route)->name, own_route) == 0)
        log_own_route(route);
}

static bool start_service(struct control *control, void *state, struct error *err)
{
    struct route *own = relay_find_route(control_relay(control), own_route);
    struct et_control *et = state;

    if (own && route_wait(own)) {
        et->own_start.route = on_route;
        control_watch(control, &et->own_start);
    } else if (own) {
        log_own_route(own);
    }
    if (!et->has_api)
        return true;
    if (!et_registry_prepare(&et->api.registry, err) || !await_listen(&et->api.registry, err))
        return false;
    et_registry_start(&et->api.registry, true);
    if (!open_listener(et, err)) {
        if (errno != EADDRNOTAVAIL)
            return error_prefix(err, "--control: ");
        log_warn("the control address does not exist yet: trying again every 10 s",
                 FIELD_ADDR("listen", &et->listen));
    }
    event_add(et->retry, &retry_interval);
    return true;
}

static void close_service(struct control *control, void *state)
{
    struct et_control *et = state;

    if (et->own_start.route)
        control_unwatch(control, &et->own_start);
    if (et->has_api) {
        proofs_fini(&et->api.proofs);
        http_server_free(et->http);
        et_registry_close(&et->api.registry);
        event_free(et->retry);
    }
    free(et);
}

/* The servers themselves are in servers.json. */
static void keep_service(struct control *control, void *state, struct saved *saved)
{
    struct et_registry *registry = &((struct et_control *)state)->api.registry;
    const struct endpoint *wanted = &control_config(control)->defaults->listen;
    struct et_listen listen = registry->listen;

    /* So that its name is not looked up in the pause. */
    if (saved_enter(saved, 1, listen.known)) {
        saved_text(saved, 1, listen.name.host, sizeof listen.name.host);
        saved_bytes(saved, 2, listen.ip.bytes, sizeof listen.ip.bytes);
        saved_leave(saved);
        if (saved->restoring && strcmp(listen.name.host, wanted->host) == 0)
            registry->listen = (struct et_listen){ *wanted, .known = true, .ip = listen.ip };
    }
    for (size_t i = 0; saved_enter(saved, 2, i < registry->servers.count); i++) {
        uint64_t port = saved->restoring ? 0 : registry->servers.items[i].port;
        struct et_server *server = et_servers_by_port(
            &registry->servers, (uint16_t)saved_unsigned(saved, 1, port, UINT16_MAX));

        if (server)
            SAVED_BOOL(saved, 2, server->alive);
        saved_leave(saved);
    }
}

const struct service et_service = { open_service, start_service, close_service,
                                    keep_service, PART_ET,       .starts_routes = true };
