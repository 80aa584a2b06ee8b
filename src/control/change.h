/* Changing several routes together or not at all: resolve, check, bind, and only then swap. */
#pragma once

#include "control/core.h"

struct plan_request {
    struct route_spec **specs;
    size_t count;
    /* Whether a running route makes way for these; it is removed unless one of them follows it. */
    bool (*replaces)(const struct plan_request *request, const struct route *route);
    /* Asked once the names are resolved; may be NULL. */
    bool (*still_wanted)(const struct plan_request *request);
    /* The result's route is the first of the specs'. */
    void (*done)(const struct plan_request *request, const struct change_result *result);

    /* For the functions above. */
    struct control *control;
    struct config *config;
    uint64_t number;
    change_done *caller_done;
    void *caller_arg;
};

/* Copies the request and takes references to its specs. `done` may run before this returns. */
void plan_run(const struct plan_request *request);
