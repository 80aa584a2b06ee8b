/*
 * --admin: the admin API, the metrics and the dashboard. docs/openapi.yaml describes the calls. The
 * whole folder is for the control thread.
 */
#pragma once

#include "control/service.h"
#include "http/server.h"
#include "services/admin/calls.h"
#include "services/admin/token.h"

/* What the relay does not know about a running route. */
struct route_note {
    uint64_t id;
    json_t *request; /* That made it, if it was made here. */
    enum health announced;
};

struct admin {
    struct control *control;
    struct http_route calls[ADMIN_CALLS_MAX];
    struct addr address;
    struct http_server *server; /* NULL until that address exists. */
    struct event *retry;
    bool has_failed;
    struct admin_token token;
    bool token_was_made;
    bool serving;
    uint64_t started_ns;
    int64_t started_ms; /* Unix time. */

    struct watcher watcher;
    struct list streams;
    size_t stream_count;
    struct event *ticker; /* Each second. */
    unsigned ticks;
    uint64_t events_lost; /* As last told to the streams. */
    uint64_t messages_lost;

    struct upload *upload; /* The list of bans that is arriving in parts, or NULL. */

    struct http_call *upgrade_call; /* Waits for the result, or NULL. */
    int upgrade_socket;             /* Of that call, in the new program; or -1. */
    json_t *kept_routes;            /* Restored requests, until their routes have started. */
    struct change_result kept_result;

    size_t note_count;
    struct route_note notes[ROUTES_MAX];
};

extern const struct service admin_service;

/* `arg` is the struct admin. */
typedef void admin_handler(struct http_call *call, void *arg);

/* NULL for a route that does not run. */
struct route_note *admin_note(struct admin *admin, uint64_t route_id);
