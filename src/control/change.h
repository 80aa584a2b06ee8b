/* Starting and changing routes: resolves their servers' names, applies a plan, and tells of it. */
#pragma once

#include "control/core.h"

struct change_request {
    struct route_spec **specs;
    size_t count;
    /* Whether a running route makes way for these; it is removed unless one of them follows it. */
    bool (*replaces)(const struct change_request *request, const struct route *route);
    /* Asked once the names are resolved; may be NULL. */
    bool (*still_wanted)(const struct change_request *request);
    /* The result's route is the first of the specs'. */
    void (*done)(const struct change_request *request, const struct change_result *result);

    /* For the functions above. */
    struct control *control;
    struct config *config;
    uint64_t number;
    change_done *caller_done;
    void *caller_arg;
};

/* Copies the request and takes references to its specs. `done` may run before this returns. */
void change_run(const struct change_request *request);
/* Logs the link in force, if there is one. */
void control_log_link(struct route *route);
/* Tells the watchers and the log of a route that is about to stop. */
void change_announce_stop(struct control *control, struct route *route, bool followed);
