/* `midlane run`: an unmodified program on a bad link, by a private lab and a preloaded shim. */
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/writer.h"
#include "cli/commands.h"
#include "cli/flags/flags.h"
#include "cli/lab/child.h"
#include "cli/serve.h"
#include "transports/shim/shim.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define NAME_PREFIX "midlane-"
#define USE_A_RELAY "put `midlane --server HOST:PORT --netem SPEC` in front of the server instead"
/* How long a program may take to load the shim, and its sockets to close, before we remark. */
#define PATIENCE_NS (3 * NS_PER_S)
/* How long what a launcher has left running may be without a UDP socket before the lab ends. */
#define ORPHAN_GRACE_NS (3 * NS_PER_S)

enum { RUNNING_CHECK_US = 500000, ENDED_CHECK_US = 2000, SOCKETS_WANTED = 32768 };

static const struct usage usage = {
    .name = "midlane run",
    .synopsis = "[FLAGS] -- PROGRAM [ARGS...]",
    .about = "Runs an unmodified client or server with its UDP traffic on a bad link, in both\n"
             "directions. Its peers need no change. TCP, Unix sockets and DNS are left alone.\n",
    .epilogue = "Examples:\n"
                "  midlane run --netem delay=80ms,loss=2% -- openarena\n"
                "  midlane run --netem preset=3g --report link.json -- python3 server.py\n"
                "\n"
                "Up is from whichever side speaks first. The exit status is the program's.\n",
};

static const int handled_signals[] = { SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                       SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH };

struct run {
    struct shim_shared lab;
    struct child child;
    struct control *control;
    struct event *signal_event;
    struct event *timer;
    int signal_fd;
    uint64_t remark_at_ns;
    uint64_t orphans_until_ns;
    bool started;
    bool interrupted; /* By Ctrl-C. */
    uint64_t seed;
    uint64_t sessions;
    struct traffic traffic[DIRECTIONS];
};

static void make_setting(struct shim_shared *lab)
{
    uint8_t secret[(sizeof lab->setting - sizeof NAME_PREFIX) / 2];
    struct writer out = writer_of(lab->setting, sizeof lab->setting);

    random_bytes(secret, sizeof secret);
    writer_text(&out, NAME_PREFIX);
    writer_hex(&out, secret, sizeof secret);
    writer_finish(&out);
}

static void check_again(struct run *run)
{
    struct timeval wait = { .tv_usec = run->child.pid ? RUNNING_CHECK_US : ENDED_CHECK_US };

    if (event_add(run->timer, &wait) != 0 && !run->child.pid)
        control_quit(run->control);
}

static void remark(struct run *run)
{
    run->remark_at_ns = NEVER;
    if (run->child.pid && !run->lab.shim_loaded)
        log_warn("the shim has not loaded, so the program is not on the link",
                 FIELD_TEXT("program", run->child.name), FIELD_TEXT("hint", USE_A_RELAY));
    else if (!run->child.pid && run->lab.alive > 0)
        log_warn("the program has ended; waiting for its sockets (Ctrl-C stops)",
                 FIELD_COUNT("held_by_its_children", run->lab.held),
                 FIELD_COUNT("still_sending", run->lab.alive - run->lab.held));
}

/* After the program, the lab stays for its last datagrams and for children that may use it. */
static bool is_still_needed(struct run *run)
{
    uint64_t now_ns = clock_now_ns();

    if (run->lab.held > 0)
        run->orphans_until_ns = now_ns + ORPHAN_GRACE_NS;
    return run->lab.alive > 0 ||
           (!run->child.signal && now_ns < run->orphans_until_ns && child_has_orphans(&run->child));
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
    struct run *run = arg;

    (void)fd;
    (void)what;
    if (!run->child.pid && !is_still_needed(run)) {
        control_quit(run->control);
        return;
    }
    if (clock_now_ns() >= run->remark_at_ns)
        remark(run);
    if (!run->child.pid || run->remark_at_ns != NEVER)
        check_again(run);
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

    (void)err;
    relay_use_transport(control_relay(control), TRANSPORT_SHIM, &shim_transport, &run->lab);
    return true;
}

static bool run_start(struct control *control, void *state, struct error *err)
{
    struct run *run = state;
    struct event_base *base = control_base(control);
    struct route_info info;

    route_read(relay_next_route(control_relay(control), NULL), &info);
    run->seed = info.seed;
    route_info_fini(&info);
    run->control = control;
    run->timer = evtimer_new(base, on_timer, run);
    run->signal_event = event_new(base, run->signal_fd, EV_READ | EV_PERSIST, on_signal, run);
    if (!run->timer || !run->signal_event || event_add(run->signal_event, NULL) != 0)
        return error_no_memory(err);
    if (!child_release(&run->child, err))
        return false;
    run->started = true;
    run->remark_at_ns = clock_now_ns() + PATIENCE_NS;
    check_again(run);
    return true;
}

static void run_close(struct control *control, void *state)
{
    struct run *run = state;

    relay_totals(control_relay(control), run->traffic, &run->sessions);
    if (run->timer)
        event_free(run->timer);
    if (run->signal_event)
        event_free(run->signal_event);
}

static void print_direction(enum direction direction, const struct traffic *traffic)
{
    const char *separator = " (";

    fprintf(stderr, "  %-4s  received %" PRIu64 ", forwarded %" PRIu64 ", dropped %" PRIu64,
            direction_name(direction), traffic->received, traffic->forwarded,
            traffic_dropped(traffic));
    for (enum drop reason = DROP_NONE + 1; reason < DROP_REASONS; reason++) {
        if (traffic->dropped[reason] > 0) {
            fprintf(stderr, "%s%s %" PRIu64, separator, drop_name(reason),
                    traffic->dropped[reason]);
            separator = ", ";
        }
    }
    if (traffic_dropped(traffic) > 0)
        fputs(")", stderr);
    if (traffic->duplicated > 0)
        fprintf(stderr, ", duplicated %" PRIu64, traffic->duplicated);
    if (traffic->corrupted > 0)
        fprintf(stderr, ", corrupted %" PRIu64, traffic->corrupted);
    if (traffic->delays.count > 0)
        fprintf(stderr, ", mean delay %.1f ms",
                (double)traffic->delays.sum_ns / (double)traffic->delays.count / NS_PER_MS);
    fputs("\n", stderr);
}

static void print_summary(const struct run *run)
{
    char name[256];

    text_defuse(name, sizeof name, run->child.name, strlen(run->child.name));
    /* The shell cannot say so, as it would for a child of its own. */
    if (run->child.signal && run->child.signal != SIGINT && run->child.signal != SIGPIPE)
        fprintf(stderr, "midlane run: \"%s\" was ended by signal %d (%s)\n", name,
                run->child.signal, strsignal(run->child.signal));
    if (!run->lab.shim_loaded) {
        fprintf(stderr,
                "midlane run: the shim could not take hold of \"%s\", so nothing was impaired.\n"
                "  It cannot enter a static, Go or set-user-ID binary: " USE_A_RELAY ".\n",
                name);
    } else if (run->traffic[UP].received + run->traffic[DOWN].received == 0) {
        fprintf(stderr,
                "midlane run: saw no UDP traffic from \"%s\", so nothing was impaired.\n"
                "  If it bypasses libc, as static and Go binaries do, " USE_A_RELAY ".\n",
                name);
    } else {
        fprintf(stderr, "midlane run: %" PRIu64 " session%s, seed %" PRIu64 "\n", run->sessions,
                run->sessions == 1 ? "" : "s", run->seed);
        print_direction(UP, &run->traffic[UP]);
        print_direction(DOWN, &run->traffic[DOWN]);
    }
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

/* A shell stops its script at Ctrl-C only if the command died of it. */
static void die_of_interrupt(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(SIGINT);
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
    if (run->started)
        print_summary(run);
    if (!run->child.signal && child_has_orphans(&run->child))
        fputs("midlane run: the program has left processes running, which are not on the link.\n"
              "  If it is a launcher, have it wait for them.\n",
              stderr);
    if (run->interrupted && run->child.signal == SIGINT)
        die_of_interrupt();
    return run->child.status != EXIT_SUCCESS ? run->child.status : status;
}

int cmd_run(int argc, char **argv)
{
    struct run run = { .signal_fd = -1 };
    struct arguments program;
    struct error err;
    int status;
    struct config *config = flags_config(MODE_RUN, &usage, argc, argv, &program, &status);

    if (!config)
        return status;
    make_setting(&run.lab);
    if (child_fork(&run.child, program.items, run.lab.setting, &err)) {
        if (catch_signals(&run, &err))
            return supervise(&run, config);
        child_fini(&run.child);
    }
    config_free(config);
    return fail(EXIT_FAILURE, &err);
}
