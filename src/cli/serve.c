#include "cli/serve.h"

#include "base/log.h"
#include "base/thread.h"
#include "cli/systemd.h"
#include "control/routes.h"
#include "offload/service.h"
#include "services/admin/admin.h"
#include "services/inspect.h"
#include "services/picture/service.h"
#include "services/record.h"
#include "services/report.h"
#include "services/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Opened in this order and closed in reverse; each looks at the config to see if it is wanted. */
static const struct service *const shared_services[] = {
    &offload_service, &record_service,   &inspect_service, &report_service,
    &picture_service, &scenario_service, &admin_service,
};
static const int handled_signals[] = { SIGINT, SIGTERM, SIGHUP };

struct running_service {
    const struct service *service;
    void *state;
};

struct server {
    struct control *control;
    const struct service *own_service;
    bool on_terminal; /* And not under nohup. */
    struct event *signals[ARRAY_LEN(handled_signals)];
    struct running_service services[ARRAY_LEN(shared_services) + 1];
    size_t service_count;
};

int fail(int status, const struct error *err)
{
    fprintf(stderr, "midlane: %s\n", err->text);
    return status;
}

static void on_signal(evutil_socket_t number, short what, void *arg)
{
    const struct server *server = arg;
    /* A terminal that has closed is no terminal any more, which tells its SIGHUP from a reload. */
    bool hung_up = server->on_terminal && !isatty(STDERR_FILENO);

    (void)what;
    if (number == SIGHUP && !hung_up)
        control_reload(server->control, NULL, NULL);
    else
        control_quit(server->control);
}

static bool catch_signals(struct server *server, struct error *err)
{
    struct sigaction hangup;

    server->on_terminal = isatty(STDERR_FILENO) && sigaction(SIGHUP, NULL, &hangup) == 0 &&
                          hangup.sa_handler != SIG_IGN;
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        server->signals[i] =
            evsignal_new(control_base(server->control), handled_signals[i], on_signal, server);
        if (event_add(server->signals[i], NULL) != 0)
            return error_errno(err, "cannot catch signals");
    }
    return true;
}

static void release_signals(struct server *server)
{
    sigset_t handled;

    /* A second Ctrl-C must not cut the last of the clean-up short. */
    sigemptyset(&handled);
    for (size_t i = 0; i < ARRAY_LEN(handled_signals) && server->signals[i]; i++) {
        sigaddset(&handled, handled_signals[i]);
        pthread_sigmask(SIG_BLOCK, &handled, NULL);
        event_free(server->signals[i]);
    }
}

static bool open_service(struct server *server, const struct service *service, void *state,
                         struct error *err)
{
    if (service->open && !service->open(server->control, &state, err))
        return false;
    if (state || service == server->own_service)
        server->services[server->service_count++] = (struct running_service){ service, state };
    return true;
}

static bool start(struct server *server, const struct serve_options *options, struct error *err)
{
    server->own_service = options->service;
    if (!options->leaves_signals && !catch_signals(server, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(shared_services); i++)
        if (!open_service(server, shared_services[i], NULL, err))
            return false;
    if (options->service && !open_service(server, options->service, options->arg, err))
        return false;
    if (control_config(server->control)->log_payload)
        log_warn("--log-payload puts whole datagrams in the debug log, passwords and other "
                 "secrets included");
    if (!control_start(server->control, err))
        return false;
    for (size_t i = 0; i < server->service_count && !control_is_quitting(server->control); i++) {
        const struct running_service *running = &server->services[i];

        if (running->service->start &&
            !running->service->start(server->control, running->state, err))
            return false;
    }
    return true;
}

static void log_totals(struct control *control)
{
    enum { FIXED_FIELDS = 17, KEY_BYTES = 40 };
    struct log_field fields[FIXED_FIELDS + DROP_REASONS];
    char keys[DROP_REASONS][KEY_BYTES];
    struct traffic traffic[DIRECTIONS];
    struct traffic both = { 0 };
    struct store_state store;
    uint64_t sessions;
    size_t count = 0;

    relay_totals(control_relay(control), traffic, &sessions);
    store_read_state(control_store(control), &store);
    traffic_add(&both, &traffic[UP]);
    traffic_add(&both, &traffic[DOWN]);
    fields[count++] = FIELD_COUNT("sessions", sessions);
    fields[count++] = FIELD_COUNT("received", both.received);
    fields[count++] = FIELD_COUNT("forwarded", both.forwarded);
    fields[count++] = FIELD_COUNT("dropped", traffic_dropped(&both));
    fields[count++] = FIELD_COUNT("duplicated", both.duplicated);
    fields[count++] = FIELD_COUNT("made", both.made);
    fields[count++] = FIELD_COUNT("bounced", both.bounced);
    fields[count++] = FIELD_COUNT("packets_up", traffic[UP].forwarded);
    fields[count++] = FIELD_COUNT("packets_down", traffic[DOWN].forwarded);
    fields[count++] = FIELD_COUNT("bytes_up", traffic[UP].forwarded_bytes);
    fields[count++] = FIELD_COUNT("bytes_down", traffic[DOWN].forwarded_bytes);
    if (both.offloaded)
        fields[count++] = FIELD_COUNT("offloaded", both.offloaded);
    if (both.screened)
        fields[count++] = FIELD_COUNT("screened", both.screened);
    if (store_records_inputs(control_store(control))) {
        fields[count++] = FIELD_COUNT("inputs_recorded", store.inputs_recorded);
        fields[count++] = FIELD_COUNT("inputs_dropped", store.inputs_dropped);
    }
    for (enum drop reason = DROP_NONE; reason < DROP_REASONS; reason++) {
        snprintf(keys[reason], sizeof keys[reason], "dropped_%s", drop_name(reason));
        if (both.dropped[reason])
            fields[count++] = FIELD_COUNT(keys[reason], both.dropped[reason]);
    }
    fields[count] = FIELD_END;
    if (log_wants(LOG_INFO))
        log_line(LOG_INFO, "totals", fields);
}

static void log_link_totals(struct route *route)
{
    const struct route_spec *spec = route_spec_of(route);
    struct link_tally link;

    for (size_t i = 0; i < named_links_count(spec->links); i++) {
        route_read_link(route, i, &link);
        log_info("link totals", FIELD_TEXT("link", link.name),
                 FIELD_COUNT("sessions", link.sessions_opened),
                 FIELD_COUNT("packets_up", link.traffic[UP].forwarded),
                 FIELD_COUNT("packets_down", link.traffic[DOWN].forwarded),
                 FIELD_COUNT("dropped_up", traffic_dropped(&link.traffic[UP])),
                 FIELD_COUNT("dropped_down", traffic_dropped(&link.traffic[DOWN])),
                 FIELD_TEXT("route", spec->name));
    }
}

static bool run(struct server *server, const struct serve_options *options, struct error *err)
{
    bool started = start(server, options, err);

    if (started) {
        systemd_notify("READY=1");
        control_run(server->control);
        systemd_notify("STOPPING=1");
    }
    control_stop(server->control);
    while (server->service_count > 0) {
        const struct running_service *running = &server->services[--server->service_count];

        if (running->service->close)
            running->service->close(server->control, running->state);
    }
    store_stop(control_store(server->control));
    for (struct route *route = NULL;
         started && (route = relay_next_route(control_relay(server->control), route));)
        log_link_totals(route);
    if (started)
        log_totals(server->control);
    release_signals(server);
    return started && control_succeeded(server->control, err);
}

int serve(struct config *config, const struct serve_options *options)
{
    struct server server = { 0 };
    struct error err;
    bool ok;

    /* A reader that went away, or a file past its size limit, is an error to handle, not an end. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    thread_reserve_stack();
    if (!log_start(&config->log, &err)) {
        config_free(config);
        return fail(EXIT_FAILURE, &err);
    }
    server.control = control_new(config, &err);
    ok = server.control && run(&server, options ? options : &(struct serve_options){ 0 }, &err);
    control_free(server.control);
    log_stop();
    return ok ? EXIT_SUCCESS : fail(EXIT_FAILURE, &err);
}
