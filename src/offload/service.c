#include "offload/service.h"

#include "base/log.h"
#include "offload/planner.h"

#include <stdlib.h>

enum { TEND_INTERVAL_US = 250000 };

struct offloading {
    struct watcher watcher;
    struct event *timer;
    struct relay *relay;
    struct offload *offload;
};

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    const struct offloading *offloading = arg;

    (void)fd;
    (void)what;
    offload_tend_routes(offloading->offload, offloading->relay);
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    const char *obstacle = offload_route_obstacle(route);

    (void)watcher;
    if (obstacle && change != ROUTE_STOPPING)
        log_info("not offloaded: this route stays in user space", FIELD_TEXT("reason", obstacle),
                 FIELD_TEXT("route", route_spec_of(route)->name));
}

static void close_offloading(struct control *control, void *state)
{
    struct offloading *offloading = state;

    if (!offloading)
        return;
    control_unwatch(control, &offloading->watcher);
    if (offloading->timer)
        event_free(offloading->timer);
    offload_free(offloading->offload, offloading->relay);
    free(offloading);
}

static bool open_offloading(struct control *control, void **state, struct error *err)
{
    enum offload_mode mode = control_config(control)->offload;
    struct relay *relay = control_relay(control);
    struct offloading *offloading;
    struct offload *offload;

    if (mode == OFFLOAD_OFF)
        return true;
    if (!(offload = offload_new(relay, err))) {
        if (mode == OFFLOAD_ON)
            return error_prefix(err, "--offload on is not possible: ");
        log_warn("offload is not possible, so all is relayed in user space",
                 FIELD_TEXT("reason", err->text));
        return true;
    }
    offloading = calloc(1, sizeof *offloading);
    if (!offloading) {
        offload_free(offload, relay);
        return error_no_memory(err);
    }
    offloading->relay = relay;
    offloading->offload = offload;
    offloading->timer = event_new(control_base(control), -1, EV_PERSIST, on_timer, offloading);
    if (!offloading->timer ||
        event_add(offloading->timer, &(struct timeval){ .tv_usec = TEND_INTERVAL_US }) != 0) {
        close_offloading(control, offloading);
        return error_no_memory(err);
    }
    offloading->watcher.route = on_route;
    control_watch(control, &offloading->watcher);
    *state = offloading;
    return true;
}

const struct service offload_service = { .open = open_offloading, .close = close_offloading };
