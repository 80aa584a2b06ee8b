/* Changing several routes together or not at all: check and bind first, and only then swap. */
#pragma once

#include "relay/route.h"

enum change_status {
    CHANGE_DONE,
    CHANGE_INVALID,  /* A bad file, a name that does not resolve, a route that points at itself. */
    CHANGE_CONFLICT, /* The name or the port is taken. */
    CHANGE_FAILED,
};

struct change_result {
    enum change_status status;
    struct route *route; /* The one just put, or NULL. */
    struct error err;    /* Why, unless CHANGE_DONE. */
    const char *key;     /* The route's setting at fault, or NULL. */
    bool is_early;       /* It failed for want of a name, address or route that may yet come. */
};

struct plan_step {
    struct route_spec *spec;
    struct servers servers; /* The spec's, resolved. Their pools are left to the plan. */
    struct addr listen;     /* The spec's, resolved. */
    /* What is not there yet, such as one of those addresses, and its key; or a NULL key. */
    struct error lack;
    const char *lack_key;

    /* The rest starts zeroed. */
    struct route *before; /* The running route whose sockets it keeps. */
    bool is_update;       /* It keeps that one's sessions too. */
    bool changes_link;
    struct route *route;
};

struct plan {
    struct relay *relay;
    struct plan_step *steps;
    size_t count;
    /* Whether a running route makes way for these; it is removed unless one of them follows it. */
    bool (*replaces)(const struct plan *plan, const struct route *route);
    /* Told of a route just before it stops. `followed` says that another takes over its port. */
    void (*stopping)(const struct plan *plan, struct route *route, bool followed);
    bool may_wait;   /* A step that lacks something gets a waiting route, unless it runs already. */
    bool is_restart; /* The saved routes have lost their sockets, and so do not count as running. */
    struct change_result result;
};

/*
 * On success each step has its route, and a new one that does not wait still needs route_start().
 * Otherwise the result says why, and nothing has changed. Either function of the plan's may be
 * NULL.
 */
bool plan_apply(struct plan *plan);
/* The name of one of its servers has moved. Refuses an address that the route cannot serve. */
bool plan_move_server(struct route *route, size_t index, const struct addr *server,
                      struct error *err);
