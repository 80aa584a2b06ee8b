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
 * is the order of their parts of the envelope too.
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

static bool keep_process(struct server *server, struct envelope *envelope, struct error *err)
{
    struct saved *saved = envelope_enter(envelope, PART_PROCESS);

    if (!envelope || !saved)
        return true;
    SAVED_UNSIGNED(saved, 1, server->upgrader.done);
    SAVED_UNSIGNED(saved, 2, server->upgrader.failed);
    /* After a restart, these are the new process's own. */
    if (!saved->restoring || envelope->use != ENVELOPE_FOR_RESTART) {
        saved_text(saved, 3, server->program, sizeof server->program);
        SAVED_BOOL(saved, 4, server->on_terminal);
        SAVED_UNSIGNED(saved, 5, server->parked_ns);
    }
    return envelope_leave(envelope, err);
}

static bool keep_http(struct envelope *envelope, struct error *err)
{
    struct saved *saved = envelope_enter(envelope, PART_HTTP);

    if (saved)
        http_sockets_keep(saved, envelope_is_check(envelope));
    return !saved || envelope_leave(envelope, err);
}

static bool keep_services(struct server *server, struct envelope *envelope, struct error *err)
{
    for (size_t i = 0; i < server->service_count; i++) {
        const struct running_service *running = &server->services[i];
        const struct service *service = running->service;
        struct saved *saved =
            running->is_open && service->keep ? envelope_enter(envelope, service->part) : NULL;

        if (!saved)
            continue;
        service->keep(server->control, running->state, saved);
        if (!envelope_leave(envelope, err))
            return false;
    }
    return true;
}

/* A failure stays in the envelope until its end. */
bool server_save(struct server *server, struct envelope *envelope, struct error *err)
{
    envelope_begin(envelope);
    keep_process(server, envelope, err);
    control_save(server->control, envelope);
    keep_http(envelope, err);
    keep_services(server, envelope, err);
    return envelope_end(envelope, err);
}

static bool open_services(struct server *server, const struct envelope *envelope, struct error *err)
{
    const struct serve_options *options = server->options;
    bool is_paused = envelope && envelope->use == ENVELOPE_FOR_UPGRADE;

    for (size_t i = 0; i < ARRAY_LEN(shared_services); i++)
        server->services[server->service_count++] = (struct running_service){ shared_services[i] };
    if (options->service)
        server->services[server->service_count++] =
            (struct running_service){ options->service, options->arg };
    for (size_t i = 0; i < server->service_count; i++)
        if (!(is_paused && server->services[i].service->outside_pause) &&
            !open_service(server, &server->services[i], err))
            return false;
    if (envelope_is_check(envelope))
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
    struct envelope *envelope = control_envelope(control);
    bool is_check = envelope_is_check(envelope);
    bool ok;

    /* Until the routes are back, a caller waits and is not told that midlane is starting. */
    http_sockets_hold(envelope != NULL);
    ok = resume_folder_attach(server->resume_folder, control, envelope, err) &&
         keep_process(server, envelope, err) && keep_http(envelope, err) &&
         open_services(server, envelope, err) && keep_services(server, envelope, err) &&
         control_restore(control, err);
    if (ok && control_config(control)->log_payload)
        log_warn("--log-payload puts whole datagrams in the debug log, passwords and other "
                 "secrets included");
    ok = ok && control_start(control, err) && start_services(server, is_check, err) &&
         (control_resume(control, err) || !is_check);
    if (envelope && envelope->use == ENVELOPE_FOR_UPGRADE)
        server->upgrader.last_pause_ns = clock_now_ns() - server->parked_ns;
    http_sockets_forget();
    http_sockets_hold(false);
    return ok;
}
