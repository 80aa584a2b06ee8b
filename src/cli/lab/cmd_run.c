/* `midlane run`: an unmodified program on a bad link, by a private lab that holds its sockets. */
#include "cli/lab/cmd_run.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "cli/flags/flags.h"
#include "cli/lab/socket_scan.h"
#include "cli/lab/summary.h"
#include "cli/serve.h"
#include "cli/sweep/losses.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long a program may take to load the shim, and its sockets to close, before we remark. */
#define PATIENCE_NS (3 * NS_PER_S)
/* How long what a launcher has left running may be without a UDP socket before the lab ends. */
#define ORPHAN_GRACE_NS (3 * NS_PER_S)
/* From SIGTERM to SIGKILL, once the deadline has passed. */
#define DEADLINE_GRACE_NS (2 * NS_PER_S)
#define SOCKET_SCAN_INTERVAL_NS (250 * NS_PER_MS)
#define ENDED_CHECK_NS (2 * NS_PER_MS)

enum { SOCKETS_WANTED = 32768 };

static const int handled_signals[] = { SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                       SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH };

struct run {
    struct run_config config;
    struct hold hold;
    struct child child;
    struct control *control;
    struct event *signal_event;
    struct event *timer;
    const char *losses_path;
    struct losses *losses;
    int signal_fd;
    uint64_t remark_at_ns;
    uint64_t orphans_until_ns;
    uint64_t socket_scan_at_ns;
    uint64_t deadline_ns;
    bool started;
    bool overdue;
    bool interrupted; /* By Ctrl-C. */
    struct run_totals totals;
};

static void check_again(struct run *run)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = MAX(MIN(run->socket_scan_at_ns, run->deadline_ns), now_ns);

    loop_after(run->timer, run->child.pid && !run->overdue ? due_ns - now_ns : ENDED_CHECK_NS);
}

static void remark(struct run *run)
{
    run->remark_at_ns = NEVER;
    if (run->child.pid && run->hold.way == HOLD_SHIM && !run->hold.shim.shim_loaded)
        log_warn("the shim has not loaded, so the program is not on the link",
                 FIELD_TEXT("program", run->child.name),
                 FIELD_TEXT("hint", "use --hold namespace"));
    else if (!run->child.pid && run->hold.counts.alive > 0)
        log_warn("the program has ended; waiting for its sockets (Ctrl-C stops)",
                 FIELD_COUNT("held_by_its_children", run->hold.counts.held),
                 FIELD_COUNT("still_sending", run->hold.counts.alive - run->hold.counts.held));
}

/* After the program, the lab stays for its last datagrams and for children that may use it. */
static bool is_still_needed(struct run *run)
{
    uint64_t now_ns = clock_now_ns();

    if (run->hold.counts.held > 0)
        run->orphans_until_ns = now_ns + ORPHAN_GRACE_NS;
    return run->hold.counts.alive > 0 ||
           (!run->child.signal && now_ns < run->orphans_until_ns && child_has_orphans(&run->child));
}

static void send_signal(pid_t pid, void *number)
{
    kill(pid, *(const int *)number);
}

/* Returns whether anything is left to end. */
static bool enforce_deadline(struct run *run, uint64_t now_ns)
{
    if (!run->overdue) {
        run->overdue = true;
        fputs("midlane run: the deadline has passed; ending the program\n", stderr);
        child_visit_family(&run->child, send_signal, &(int){ SIGTERM });
    } else if (now_ns >= run->deadline_ns + DEADLINE_GRACE_NS) {
        /* Again each time, for what was forked in between; but a process may be out of reach. */
        child_visit_family(&run->child, send_signal, &(int){ SIGKILL });
        if (now_ns >= run->deadline_ns + 2 * DEADLINE_GRACE_NS)
            return false;
    }
    return !child_reap(&run->child) || child_has_orphans(&run->child);
}

static void on_timer(LOOP_ARG)
{
    struct run *run = arg;
    uint64_t now_ns = clock_now_ns();
    bool goes_on = run->child.pid || is_still_needed(run);

    if (now_ns >= run->socket_scan_at_ns) {
        socket_scan_run(&run->hold, &run->child);
        run->socket_scan_at_ns = clock_now_ns() + SOCKET_SCAN_INTERVAL_NS;
    }
    if (run->overdue || (goes_on && now_ns >= run->deadline_ns))
        goes_on = enforce_deadline(run, now_ns);
    else if (goes_on && now_ns >= run->remark_at_ns)
        remark(run);
    if (goes_on)
        check_again(run);
    else
        control_quit(run->control);
}

/* A terminal signals the whole process group, but hangs up on the session's leader alone. */
static bool child_has_it_already(const struct run *run, const struct signalfd_siginfo *info)
{
    if (info->ssi_code != SI_KERNEL)
        return (pid_t)info->ssi_pid == run->child.pid;
    return getpgid(run->child.pid) == getpgrp() &&
           !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static void take_signal(struct run *run, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;

    if (number == SIGINT && info->ssi_code == SI_KERNEL)
        run->interrupted = true;
    if (!run->child.pid) {
        if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
            control_quit(run->control);
        else if (number == SIGCHLD)
            child_reap(&run->child);
    } else if (number != SIGCHLD) {
        if (!child_has_it_already(run, info))
            kill(run->child.pid, number);
    } else if (child_reap(&run->child)) {
        run->orphans_until_ns = clock_now_ns() + ORPHAN_GRACE_NS;
        run->remark_at_ns = clock_now_ns() + PATIENCE_NS;
        check_again(run);
    }
}

static void on_signal(evutil_socket_t fd, short what, void *run)
{
    struct signalfd_siginfo info;

    (void)what;
    while (read(fd, &info, sizeof info) == sizeof info)
        take_signal(run, &info);
}

static bool run_open(struct control *control, void **state, struct error *err)
{
    struct run *run = *state;
    struct relay *relay = control_relay(control);

    if (run->losses_path && !(run->losses = losses_open(relay, run->losses_path, err)))
        return false;
    if (run->hold.way == HOLD_SHIM)
        relay_use_transport(relay, TRANSPORT_RUN, &shim_transport, &run->hold.shim);
    else
        relay_use_transport(relay, TRANSPORT_RUN, &namespace_transport, &run->hold.namespace);
    return true;
}

static bool run_start(struct control *control, void *state, struct error *err)
{
    struct run *run = state;
    struct event_base *base = control_base(control);
    struct route_info info;

    route_read(relay_next_route(control_relay(control), NULL), &info);
    run->totals.seed = info.seed;
    route_info_fini(&info);
    run->control = control;
    run->timer = evtimer_new(base, on_timer, run);
    run->signal_event = event_new(base, run->signal_fd, EV_READ | EV_PERSIST, on_signal, run);
    if (event_add(run->signal_event, NULL) != 0)
        return error_no_memory(err);
    /* Now, since a job that is killed prints no summary. */
    fprintf(stderr, "midlane run: seed %" PRIu64 ", held by the %s\n", run->totals.seed,
            run->hold.way == HOLD_SHIM ? "shim" : "namespace");
    if (!child_release(&run->child, err))
        return false;
    run->started = true;
    run->deadline_ns = run->config.deadline_ns ? clock_now_ns() + run->config.deadline_ns : NEVER;
    run->remark_at_ns = clock_now_ns() + PATIENCE_NS;
    check_again(run);
    return true;
}

static void run_close(struct control *control, void *state)
{
    struct run *run = state;
    struct route *route = relay_next_route(control_relay(control), NULL);

    run->totals.link_count = route ? named_links_count(route_spec_of(route)->links) : 0;
    for (size_t i = 0; i < run->totals.link_count; i++)
        route_read_link(route, i, &run->totals.links[i]);
    relay_totals(control_relay(control), run->totals.traffic, &run->totals.sessions);
    losses_close(run->losses, control_relay(control));
    loop_drop(&run->timer);
    loop_drop(&run->signal_event);
}

/* By descriptor, because only that tells who sent a signal. */
static bool catch_signals(struct run *run, struct error *err)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++)
        sigaddset(&set, handled_signals[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    run->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return run->signal_fd >= 0 || error_errno(err, "cannot catch signals");
}

/* The lab holds two descriptors for each of the program's sockets. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 2 * (rlim_t)SOCKETS_WANTED) {
        limit.rlim_cur = MIN(limit.rlim_max, 2 * (rlim_t)SOCKETS_WANTED);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void note_left_running(pid_t pid, void *escapes)
{
    escapes_note(escapes, pid, "was left running, and is not on the link");
}

static int conclude(struct run *run, int status)
{
    bool has_orphans = child_has_orphans(&run->child);

    if (has_orphans && run->config.strict)
        child_visit_family(&run->child, note_left_running, &run->hold.escapes);
    summary_print(&run->totals, &run->hold, &run->child);
    if (has_orphans && !run->child.signal)
        fputs("midlane run: the program has left processes running, which are not on the link.\n"
              "  If it is a launcher, have it wait for them.\n",
              stderr);
    if (run->interrupted && run->child.signal == SIGINT)
        die_of_signal(SIGINT);
    if (run->hold.counts.unknown_link) {
        fputs("midlane run: a process has a MIDLANE_LINK that no --link names\n", stderr);
        return run->config.strict ? EXIT_STRICT : EXIT_USAGE;
    }
    if (run->config.strict && !summary_passes_strict(&run->totals, &run->hold))
        return EXIT_STRICT;
    return run->overdue ? EXIT_DEADLINE : status;
}

static int supervise(struct run *run, struct config *config)
{
    static const struct service service = { .open = run_open,
                                            .start = run_start,
                                            .close = run_close };
    const struct serve_options options = { &service, run, .leaves_signals = true };
    int status;

    raise_descriptor_limit();
    status = serve(config, &options);
    close(run->signal_fd);
    child_fini(&run->child);
    hold_close(&run->hold);
    if (run->child.status != EXIT_SUCCESS)
        status = run->child.status;
    return run->started ? conclude(run, status) : status;
}

int cmd_run(int argc, char **argv)
{
    struct run run = { .signal_fd = -1 };
    struct arguments program;
    struct error err;
    int status;
    const struct flag losses = { "losses", 0, "FILE",
                                 "At exit, list the datagrams that the link lost, as JSON",
                                 &run.losses_path };
    const struct usage usage = {
        .name = "midlane run",
        .synopsis = "[FLAGS] -- PROGRAM [ARGS...]",
        .about =
            "Runs an unmodified client or server with its UDP traffic on a bad link, in both\n"
            "directions. Its peers need no change. TCP, Unix sockets and DNS are left alone.\n",
        .epilogue = "Examples:\n"
                    "  midlane run --netem delay=80ms,loss=2% -- openarena\n"
                    "  midlane run --netem preset=3g --report link.json -- python3 server.py\n"
                    "  midlane run --strict --deadline 60 --netem loss=5% -- go test ./...\n"
                    "\n"
                    "Up is from whichever side speaks first. The exit status is the program's, or\n"
                    "124 after --deadline, or 125 if --strict fails.\n",
        .flags = &losses,
        .flag_count = 1,
    };
    struct config *config = flags_config(MODE_RUN, &usage, argc, argv, &program, &status);

    if (!config)
        return status;
    run.config = config->run;
    if (hold_fork(&run.hold, &run.config, &run.child, program.items, &err)) {
        if (catch_signals(&run, &err))
            return supervise(&run, config);
        child_fini(&run.child);
    }
    hold_close(&run.hold);
    config_free(config);
    return fail(run.config.strict ? EXIT_STRICT : EXIT_FAILURE, &err);
}
