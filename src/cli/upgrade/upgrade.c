#include "cli/upgrade/upgrade.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "cli/restart.h"
#include "cli/systemd.h"
#include "cli/upgrade/program.h"
#include "control/keep.h"
#include "http/sockets.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define POLL_NS (2 * NS_PER_MS)
#define SETTLE_WITHIN_NS (2 * NS_PER_S)
/* A signal that was caught just before they were blocked takes the loop two turns to deliver. */
enum { SETTLE_TURNS_MIN = 3 };

static void start_soon(struct upgrade *upgrade)
{
    upgrade->phase = UPGRADE_WANTED;
    loop_after(upgrade->timer, POLL_NS);
}

static void hold(struct upgrade *upgrade, bool held)
{
    pthread_sigmask(held ? SIG_BLOCK : SIG_UNBLOCK, &upgrade->signals, NULL);
    http_sockets_hold(held);
}

static void refuse_restart(const char *why)
{
    log_error("cannot restart: midlane goes on, and SIGTERM stops it", FIELD_TEXT("error", why));
}

static void report_failure(struct upgrade *upgrade, const struct error *why)
{
    struct server *server = upgrade->server;

    if (upgrade->is_restart) {
        upgrade->is_restart = false;
        refuse_restart(why->text);
        return;
    }
    server->upgrader.failed++;
    log_error("upgrade failed: the old program goes on", FIELD_TEXT("error", why->text));
    control_announce_upgrade(server->control, &(struct upgrade_result){ .failure = why });
}

static void give_up(struct upgrade *upgrade, const struct error *why)
{
    struct server *server = upgrade->server;
    bool had_let_go = upgrade->phase == UPGRADE_SETTLING;

    check_stop(&upgrade->check);
    upgrade->phase = UPGRADE_IDLE;
    report_failure(upgrade, why);
    store_hold(control_store(server->control), false);
    if (control_is_quitting(server->control)) {
        http_sockets_hold(false);
        return;
    }
    if (had_let_go) {
        hold(upgrade, false);
        server_open_slow_services(server);
        systemd_notify("READY=1");
    }
    if (upgrade->is_wanted_again)
        start_soon(upgrade);
    upgrade->is_wanted_again = false;
}

static void look_at_files(const struct server *server, struct stat files[2])
{
    const char *paths[] = { server->program, control_config(server->control)->path };

    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        if (!paths[i] || stat(paths[i], &files[i]) != 0)
            files[i] = (struct stat){ 0 };
}

/* What starts after the pause must be what was checked. */
static bool are_files_as_checked(const struct upgrade *upgrade, struct error *err)
{
    static const char *const names[] = { "program", "config file" };
    struct stat now[2];

    look_at_files(upgrade->server, now);
    for (size_t i = 0; i < ARRAY_LEN(now); i++) {
        const struct stat *then = &upgrade->checked[i];

        if (now[i].st_dev != then->st_dev || now[i].st_ino != then->st_ino ||
            now[i].st_size != then->st_size || now[i].st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now[i].st_mtim.tv_nsec != then->st_mtim.tv_nsec)
            return error_set(err, "the %s changed while it was being checked (try again)",
                             names[i]);
    }
    return true;
}

static bool start_check(struct upgrade *upgrade, struct error *err)
{
    struct server *server = upgrade->server;
    struct checkpoint checkpoint;
    bool ok;

    log_info("upgrading", FIELD_TEXT("program", server->program));
    look_at_files(server, upgrade->checked);
    control_park(server->control);
    ok = server_save(server, &checkpoint, err);
    control_unpark(server->control);
    ok = ok && check_start(&upgrade->check, server->program, &checkpoint, err);
    checkpoint_fini(&checkpoint);
    return ok;
}

static void start_settling(struct upgrade *upgrade)
{
    char news[64];

    upgrade->phase = UPGRADE_SETTLING;
    snprintf(news, sizeof news, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now_ns() / NS_PER_US);
    if (!upgrade->is_restart)
        systemd_notify(news);
    hold(upgrade, true);
    resume_folder_mark_steady(upgrade->server->resume_folder);
    store_hold(control_store(upgrade->server->control), true);
    server_close_slow_services(upgrade->server);
    upgrade->turns = 0;
    upgrade->limit_ns = clock_now_ns() + SETTLE_WITHIN_NS;
}

/* With the workers parked. Returns only on failure. */
static void replace_program(struct upgrade *upgrade, bool is_log_read, struct error *err)
{
    struct server *server = upgrade->server;
    struct checkpoint checkpoint;

    if (server_save(server, &checkpoint, err) && are_files_as_checked(upgrade, err)) {
        /* It is blocked, and so waits for the new program. */
        if (upgrade->is_wanted_again)
            kill(getpid(), SIGUSR2);
        upgrade->is_wanted_again = false;
        if (is_log_read)
            log_flush();
        program_exec(server->program, &checkpoint, err);
    }
    checkpoint_fini(&checkpoint);
}

/* Returns false on failure, and true if it is to be tried again. */
static bool try_to_replace(struct upgrade *upgrade, struct error *err)
{
    struct control *control = upgrade->server->control;
    bool is_overdue = clock_now_ns() >= upgrade->limit_ns;
    bool is_log_read;
    bool is_settled;

    if (++upgrade->turns < SETTLE_TURNS_MIN ||
        (!is_overdue && !(control_is_settled(control) && http_sockets_are_quiet())))
        return true;
    control_settle(control);
    /* Outside the pause, in which a log that nobody reads is then not waited for. */
    is_log_read = log_flush();
    upgrade->server->parked_ns = clock_now_ns();
    control_park(control);
    is_settled = is_overdue || control_is_settled(control);
    if (is_settled) {
        control_settle(control);
        if (upgrade->is_restart)
            restart_leave(upgrade->server, err);
        else
            replace_program(upgrade, is_log_read, err);
    }
    control_unpark(control);
    return !is_settled;
}

static bool advance(struct upgrade *upgrade, struct error *err)
{
    enum check_status status;

    if (upgrade->phase == UPGRADE_WANTED) {
        upgrade->phase = UPGRADE_CHECKING;
        return start_check(upgrade, err);
    }
    if (upgrade->phase == UPGRADE_SETTLING)
        return try_to_replace(upgrade, err);
    status = check_poll(&upgrade->check, err);
    if (status == CHECK_PASSED)
        start_settling(upgrade);
    return status != CHECK_FAILED;
}

static void on_timer(LOOP_ARG)
{
    struct upgrade *upgrade = arg;
    struct error err;

    if (advance(upgrade, &err))
        loop_after(upgrade->timer, POLL_NS);
    else
        give_up(upgrade, &err);
}

static bool begin(struct upgrader *upgrader, struct error *err)
{
    struct upgrade *upgrade = upgrader->arg;
    enum config_mode mode = control_config(upgrade->server->control)->mode;

    if (mode == MODE_RUN || mode == MODE_DEMO)
        return error_set(err, "midlane %s does not upgrade (end it, and start it again)",
                         mode == MODE_RUN ? "run" : "demo");
    if (control_is_quitting(upgrade->server->control))
        return error_set(err, "midlane is stopping");
    if (!upgrade->server->program[0])
        return error_set(err, "midlane was not started from a path that it could run again");
    if (upgrade->phase != UPGRADE_IDLE)
        return error_set(err, "an upgrade is under way already");
    start_soon(upgrade);
    return true;
}

void upgrade_request(struct upgrade *upgrade)
{
    struct error err;

    if (upgrade->phase != UPGRADE_IDLE)
        upgrade->is_wanted_again |= upgrade->phase != UPGRADE_WANTED;
    else if (!begin(&upgrade->server->upgrader, &err))
        log_warn("not upgrading", FIELD_TEXT("reason", err.text));
}

void upgrade_request_restart(struct upgrade *upgrade)
{
    if (control_is_quitting(upgrade->server->control)) {
        log_warn("not restarting", FIELD_TEXT("reason", "midlane is stopping"));
    } else if (!upgrade->server->resume_folder) {
        refuse_restart("there is no folder to keep the players in (see --resume-dir)");
    } else if (upgrade->phase == UPGRADE_SETTLING) {
        /* It is blocked now, and so waits for the new program. */
        if (!upgrade->is_restart)
            kill(getpid(), SIGUSR1);
    } else {
        upgrade->is_wanted_again = false;
        if (upgrade->phase != UPGRADE_IDLE)
            give_up(upgrade, &(struct error){ "midlane is restarting" });
        upgrade->is_restart = true;
        start_settling(upgrade);
        loop_after(upgrade->timer, POLL_NS);
    }
}

void upgrade_init(struct upgrade *upgrade, struct server *server, const sigset_t *signals)
{
    *upgrade = (struct upgrade){ server, .signals = *signals };
    upgrade->timer = evtimer_new(control_base(server->control), on_timer, upgrade);
    server->upgrader = (struct upgrader){ begin, upgrade };
    program_path(server->program);
    control_set_upgrader(server->control, &server->upgrader);
}

void upgrade_fini(struct upgrade *upgrade)
{
    if (upgrade->phase != UPGRADE_IDLE)
        give_up(upgrade, &(struct error){ "midlane is stopping" });
    loop_drop(&upgrade->timer);
}

void upgrade_complete(struct upgrade *upgrade, const struct checkpoint *checkpoint)
{
    struct server *server = upgrade->server;
    uint64_t pause_ns = server->upgrader.last_pause_ns;

    server->upgrader.done++;
    server_open_slow_services(server);
    log_info("upgraded", FIELD_TEXT("from", checkpoint->version), FIELD_TEXT("to", MIDLANE_VERSION),
             FIELD_COUNT("pause_us", pause_ns / NS_PER_US));
    control_announce_upgrade(server->control,
                             &(struct upgrade_result){ NULL, checkpoint->version, pause_ns });
}
