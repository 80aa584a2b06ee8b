#include "cli/server.h"

#include "base/clock.h"
#include "base/log.h"
#include "control/keep.h"
#include "control/routes.h"
#include "http/sockets.h"
#include "offload/service.h"
#include "services/admin/admin.h"
#include "services/inspect.h"
#include "services/picture/service.h"
#include "services/record.h"
#include "services/report.h"
#include "services/scenario.h"

/*
 * Opened in this order and closed in reverse; each looks at the config to see if it is wanted. It
 * is the order of their parts of the checkpoint too.
 */
static const struct service *const shared_services[] = {
    &offload_service, &record_service,   &inspect_service, &report_service,
    &picture_service, &scenario_service, &admin_service,
};

_Static_assert(ARRAY_LEN(shared_services) < SERVICES_MAX, "room for the command's own");

static bool open_service(struct server *server, struct running_service *running, struct error *err)
{
    const struct service *service = running->service;

    if (service->open && !service->open(server->control, &running->state, err))
        return false;
    running->is_open = running->state || service == server->options->service;
    return true;
}

static void close_service(struct server *server, struct running_service *running)
{
    if (running->is_open && running->service->close)
        running->service->close(server->control, running->state);
    running->is_open = false;
    running->state = NULL;
}

void server_close_services(struct server *server)
{
    while (server->service_count > 0)
        close_service(server, &server->services[--server->service_count]);
}

void server_close_slow_services(struct server *server)
{
    for (size_t i = server->service_count; i-- > 0;)
        if (server->services[i].service->outside_pause)
            close_service(server, &server->services[i]);
}

void server_open_slow_services(struct server *server)
{
    struct error err;

    for (size_t i = 0; i < server->service_count; i++) {
        struct running_service *running = &server->services[i];

        if (running->service->outside_pause && !running->is_open &&
            !open_service(server, running, &err))
            log_error("going on without a service", FIELD_TEXT("error", err.text));
    }
}

static bool keep_process(struct server *server, struct checkpoint *checkpoint, struct error *err)
{
    struct saved *saved = checkpoint_enter(checkpoint, PART_PROCESS);

    if (!checkpoint || !saved)
        return true;
    SAVED_UNSIGNED(saved, 1, server->upgrader.done);
    SAVED_UNSIGNED(saved, 2, server->upgrader.failed);
    /* After a restart, these are the new process's own. */
    if (!saved->restoring || checkpoint->use != CHECKPOINT_FOR_RESTART) {
        saved_text(saved, 3, server->program, sizeof server->program);
        SAVED_BOOL(saved, 4, server->on_terminal);
        SAVED_UNSIGNED(saved, 5, server->parked_ns);
    }
    log_keep_dropped(6, saved);
    return checkpoint_leave(checkpoint, err);
}

static bool keep_http(struct checkpoint *checkpoint, struct error *err)
{
    struct saved *saved = checkpoint_enter(checkpoint, PART_HTTP);

    if (saved)
        http_sockets_keep(saved, checkpoint_is_check(checkpoint));
    return !saved || checkpoint_leave(checkpoint, err);
}

static bool keep_services(struct server *server, struct checkpoint *checkpoint, struct error *err)
{
    for (size_t i = 0; i < server->service_count; i++) {
        const struct running_service *running = &server->services[i];
        const struct service *service = running->service;
        struct saved *saved =
            running->is_open && service->keep ? checkpoint_enter(checkpoint, service->part) : NULL;

        if (!saved)
            continue;
        service->keep(server->control, running->state, saved);
        if (!checkpoint_leave(checkpoint, err))
            return false;
    }
    return true;
}

/* A failure stays in the checkpoint until its end. */
bool server_save(struct server *server, struct checkpoint *checkpoint, struct error *err)
{
    checkpoint_begin(checkpoint);
    keep_process(server, checkpoint, err);
    control_save(server->control, checkpoint);
    keep_http(checkpoint, err);
    keep_services(server, checkpoint, err);
    return checkpoint_end(checkpoint, err);
}

static bool open_services(struct server *server, const struct checkpoint *checkpoint,
                          struct error *err)
{
    const struct serve_options *options = server->options;
    bool is_paused = checkpoint && checkpoint->use == CHECKPOINT_FOR_UPGRADE;

    for (size_t i = 0; i < ARRAY_LEN(shared_services); i++)
        server->services[server->service_count++] = (struct running_service){ shared_services[i] };
    if (options->service)
        server->services[server->service_count++] =
            (struct running_service){ options->service, options->arg };
    for (size_t i = 0; i < server->service_count; i++)
        if (!(is_paused && server->services[i].service->outside_pause) &&
            !open_service(server, &server->services[i], err))
            return false;
    if (checkpoint_is_check(checkpoint))
        server_close_slow_services(server);
    return true;
}

static bool start_services(struct server *server, bool is_check, struct error *err)
{
    for (size_t i = 0; i < server->service_count && !control_is_quitting(server->control); i++) {
        const struct running_service *running = &server->services[i];
        const struct service *service = running->service;

        if (running->is_open && service->start && (!is_check || service->starts_routes) &&
            !service->start(server->control, running->state, err))
            return false;
    }
    return true;
}

bool server_start(struct server *server, struct error *err)
{
    struct control *control = server->control;
    struct checkpoint *checkpoint = control_checkpoint(control);
    bool is_check = checkpoint_is_check(checkpoint);
    bool ok;

    /* Until the routes are back, a caller waits and is not told that midlane is starting. */
    http_sockets_hold(checkpoint != NULL);
    ok = resume_folder_attach(server->resume_folder, control, checkpoint, err) &&
         keep_process(server, checkpoint, err) && keep_http(checkpoint, err) &&
         open_services(server, checkpoint, err) && keep_services(server, checkpoint, err) &&
         control_restore(control, err);
    if (ok && control_config(control)->log_payload)
        log_warn("--log-payload puts whole datagrams in the debug log, passwords and other "
                 "secrets included");
    ok = ok && control_start(control, err) && start_services(server, is_check, err) &&
         (control_resume(control, err) || !is_check);
    if (checkpoint && checkpoint->use == CHECKPOINT_FOR_UPGRADE)
        server->upgrader.last_pause_ns = clock_now_ns() - server->parked_ns;
    http_sockets_forget();
    http_sockets_hold(false);
    return ok;
}
