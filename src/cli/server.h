/* One run of serve(): the control thread with its services, started afresh or from saved state. */
#pragma once

#include "cli/serve.h"
#include "control/resume_folder.h"

#include <limits.h>

enum { SERVICES_MAX = 8 };

struct server {
    const struct serve_options *options;
    struct control *control;
    struct resume_folder *resume_folder; /* May be NULL. */
    struct running_service {
        const struct service *service;
        void *state;
        bool is_open;
    } services[SERVICES_MAX];
    size_t service_count;

    /* These hold through an upgrade. */
    struct upgrader upgrader;
    char program[PATH_MAX]; /* The path that it was started from; empty if there is none. */
    uint64_t parked_ns;
    bool on_terminal; /* And not under nohup. */
};

/*
 * Opens the services and starts the routes, from the checkpoint that the control was made with if
 * there is one. For a check, it stops short of anything that could be noticed.
 */
bool server_start(struct server *server, struct error *err);
/* After control_stop(). */
void server_close_services(struct server *server);

/* The services that are `outside_pause`. One that cannot be opened again is logged. */
void server_close_slow_services(struct server *server);
void server_open_slow_services(struct server *server);
/* After control_park(). The caller ends the checkpoint with checkpoint_fini(), even on failure. */
bool server_save(struct server *server, struct checkpoint *checkpoint, struct error *err);
