#include "cli/serve.h"

#include "base/log.h"
#include "base/thread.h"
#include "cli/restart.h"
#include "cli/systemd.h"
#include "cli/upgrade/program.h"
#include "cli/upgrade/upgrade.h"
#include "control/routes.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const int handled_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2 };

struct life {
    struct server server;
    struct upgrade upgrade;
    struct checkpoint checkpoint;
    char *restart_bytes; /* What the checkpoint borrows after a restart. */
    sigset_t handled;
    struct event *signals[ARRAY_LEN(handled_signals)];
};

int fail(int status, const struct error *err)
{
    fprintf(stderr, "midlane: %s\n", err->text);
    return status;
}

static void on_signal(evutil_socket_t number, short what, void *arg)
{
    struct life *life = arg;
    const struct server *server = &life->server;
    /* A terminal that has closed is no terminal any more, which tells its SIGHUP from a reload. */
    bool hung_up = server->on_terminal && !isatty(STDERR_FILENO);

    (void)what;
    if (number == SIGUSR2)
        upgrade_request(&life->upgrade);
    else if (number == SIGUSR1)
        upgrade_request_restart(&life->upgrade);
    else if (number == SIGHUP && !hung_up)
        control_reload(server->control, NULL, NULL);
    else
        control_quit(server->control);
}

static bool catch_signals(struct life *life, struct error *err)
{
    struct server *server = &life->server;
    struct sigaction hangup;

    server->on_terminal = isatty(STDERR_FILENO) && sigaction(SIGHUP, NULL, &hangup) == 0 &&
                          hangup.sa_handler != SIG_IGN;
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        life->signals[i] =
            evsignal_new(control_base(server->control), handled_signals[i], on_signal, life);
        if (event_add(life->signals[i], NULL) != 0)
            return error_errno(err, "cannot catch signals");
    }
    return true;
}

static void release_signals(struct life *life)
{
    /* A second Ctrl-C must not cut the last of the clean-up short. */
    pthread_sigmask(SIG_BLOCK, &life->handled, NULL);
    for (size_t i = 0; i < ARRAY_LEN(handled_signals) && life->signals[i]; i++)
        event_free(life->signals[i]);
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

/* It frees nothing, since whatever it has opened belongs to the midlane that runs. */
static _Noreturn void end_check(bool passed, const struct error *err)
{
    if (passed)
        dprintf(STDOUT_FILENO, "\n" PROGRAM_ACCEPTS MIDLANE_VERSION "\n");
    _exit(passed ? EXIT_SUCCESS : fail(EXIT_FAILURE, err));
}

static bool start(struct life *life, struct error *err)
{
    struct server *server = &life->server;
    struct checkpoint *checkpoint = control_checkpoint(server->control);
    bool started;

    upgrade_init(&life->upgrade, server, &life->handled);
    started =
        (server->options->leaves_signals || catch_signals(life, err)) && server_start(server, err);
    if (checkpoint_is_check(checkpoint))
        end_check(started, err);
    if (started && checkpoint && checkpoint->use == CHECKPOINT_FOR_UPGRADE)
        upgrade_complete(&life->upgrade, checkpoint);
    return started;
}

static void close_checkpoint(struct life *life, bool started)
{
    if (life->checkpoint.use == CHECKPOINT_FOR_RESTART)
        restart_finish(life->server.resume_folder, &life->checkpoint, started);
    program_close_checkpoint(&life->checkpoint);
    free(life->restart_bytes);
    life->restart_bytes = NULL;
}

/* The next start may well succeed, so the players that this one has taken up get no goodbye. */
static void leave_players_if_any(struct life *life, const struct error *err)
{
    struct resume_counts counts;

    resume_folder_count(life->server.control, &counts);
    if (counts.recorded == 0)
        return;
    resume_folder_mark_steady(life->server.resume_folder);
    server_close_slow_services(&life->server);
    close_checkpoint(life, false);
    log_flush();
    _exit(fail(EXIT_FAILURE, err));
}

static bool run(struct life *life, struct error *err)
{
    struct control *control = life->server.control;
    bool started = start(life, err);

    if (started) {
        close_checkpoint(life, true);
        resume_folder_settle(life->server.resume_folder);
        systemd_notify("READY=1");
        pthread_sigmask(SIG_UNBLOCK, &life->handled, NULL);
        control_run(control);
        systemd_notify("STOPPING=1");
    } else {
        leave_players_if_any(life, err);
    }
    upgrade_fini(&life->upgrade);
    control_stop(control);
    server_close_services(&life->server);
    store_stop(control_store(control));
    for (struct route *route = NULL;
         started && (route = relay_next_route(control_relay(control), route));)
        log_link_totals(route);
    if (started)
        log_totals(control);
    resume_folder_detach(life->server.resume_folder);
    release_signals(life);
    return started && control_succeeded(control, err);
}

static void prepare_signals(struct life *life)
{
    sigset_t early;

    /* A reader that went away, or a file past its size limit, is an error to handle, not an end. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&life->handled);
    if (life->server.options->leaves_signals)
        return;
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++)
        sigaddset(&life->handled, handled_signals[i]);
    /* These wait until there is something to save. After an upgrade, all are blocked. */
    sigemptyset(&early);
    sigaddset(&early, SIGUSR1);
    sigaddset(&early, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &early, NULL);
}

int serve(struct config *config, const struct serve_options *options)
{
    struct life life = { .server.options = options ? options : &(struct serve_options){ 0 } };
    struct checkpoint *checkpoint = program_has_checkpoint() ? &life.checkpoint : NULL;
    struct error err;
    bool ok;

    prepare_signals(&life);
    thread_reserve_stack();
    ok = !checkpoint || program_open_checkpoint(checkpoint, &err);
    /* A check's last line says what it found. */
    if (checkpoint_is_check(checkpoint))
        config->log.level = LOG_OFF;
    if (ok && log_start(&config->log, &err) &&
        (checkpoint_is_check(checkpoint) ||
         resume_folder_open(config, checkpoint != NULL, &life.server.resume_folder, &err))) {
        if (!checkpoint &&
            restart_find(life.server.resume_folder, &life.checkpoint, &life.restart_bytes))
            checkpoint = &life.checkpoint;
        life.server.control = control_new(config, checkpoint, &err);
        ok = life.server.control && run(&life, &err);
    } else {
        ok = false;
        config_free(config);
    }
    control_free(life.server.control);
    close_checkpoint(&life, false);
    resume_folder_close(life.server.resume_folder);
    log_stop();
    return ok ? EXIT_SUCCESS : fail(EXIT_FAILURE, &err);
}
