#include "cli/sweep/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/writer.h"
#include "cli/lab/child.h"
#include "cli/serve.h"
#include "cli/sweep/spec_text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* From SIGTERM to SIGKILL, for the runs that an interrupt ends. */
#define STOP_GRACE_NS (2 * NS_PER_S)
#define STOP_CHECK_NS (10 * NS_PER_MS)
#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

enum { OWN_WORDS_MAX = 24 + 2 * FLAG_VALUES_MAX };

static const char *const netem_flags[TRIAL_SPECS] = {
    [UP] = "--netem-up", [DOWN] = "--netem-down", [BOTH_WAYS] = "--netem"
};

static void add_flag(struct arguments *words, const char *flag, const char *value)
{
    if (!value)
        return;
    words->items[words->count++] = text_printf("%s", flag);
    words->items[words->count++] = text_printf("%s", *value ? value : "off");
}

static struct arguments words_new(const struct runner *runner, const struct trial *trial,
                                  const char *losses)
{
    struct arguments words = { 0 };
    size_t count = 0;

    while (runner->program[count])
        count++;
    words.items = (char **)memory_alloc_or_exit((count + OWN_WORDS_MAX) * sizeof(char *));
    add_flag(&words, program_invocation_name, "run");
    words.items[words.count++] = text_printf("--strict");
    add_flag(&words, "--deadline", runner->deadline);
    add_flag(&words, netem_flags[BOTH_WAYS], trial->netem[BOTH_WAYS]);
    for (size_t d = 0; d < DIRECTIONS; d++)
        add_flag(&words, netem_flags[d], trial->netem[d]);
    for (size_t i = 0; i < runner->links.count; i++) {
        const char *link = runner->links.items[i];
        char *off = text_printf("%.*s:off", (int)strcspn(link, ":"), link);

        add_flag(&words, "--link", trial->clean ? off : link);
        free(off);
    }
    add_flag(&words, "--scenario", trial->clean ? NULL : runner->scenario);
    add_flag(&words, "--losses", losses);
    words.items[words.count++] = text_printf("--netem-seed");
    words.items[words.count++] = text_printf("%" PRIu64, trial->seed);
    words.items[words.count++] = text_printf("--");
    for (size_t i = 0; i < count; i++)
        words.items[words.count++] = text_printf("%s", runner->program[i]);
    words.items[words.count] = NULL;
    return words;
}

static void words_free(struct arguments *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free((void *)words->items);
}

char *trial_command(const struct runner *runner, const struct trial *trial)
{
    struct arguments words = words_new(runner, trial, NULL);
    size_t size = 1;
    struct writer w;
    char *text;

    for (size_t i = 0; i < words.count; i++)
        size += strlen(words.items[i]) * strlen("'\\''") + strlen(" ''");
    text = memory_alloc_or_exit(size);
    w = writer_of(text, size);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *quote = *word && !word[strspn(word, SHELL_SAFE)] ? "" : "'";

        writer_printf(&w, "%s%s", i ? " " : "", quote);
        for (; *word; word++)
            writer_text(&w, *word == '\'' ? "'\\''" : (char[]){ *word, 0 });
        writer_text(&w, quote);
    }
    writer_finish(&w);
    words_free(&words);
    return text;
}

int runner_check(const struct runner *runner, const struct trial *trial)
{
    struct arguments words = words_new(runner, trial, NULL);
    /* The parser rearranges what it is given. */
    char **argv = (char **)memory_alloc_or_exit(words.count * sizeof(char *));
    int status;

    memcpy((void *)argv, (void *)&words.items[1], words.count * sizeof(char *));
    config_free(flags_config(MODE_RUN, &(struct usage){ .name = "midlane sweep" },
                             (int)words.count - 1, argv, NULL, &status));
    free((void *)argv);
    words_free(&words);
    return status;
}

bool runner_open(struct runner *runner, const char *folder, struct error *err)
{
    static const int signals[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR2 };
    const char *temporary = getenv("TMPDIR");

    runner->folder = folder ? text_printf("%s", folder)
                            : text_printf("%s/midlane-sweep-XXXXXX",
                                          temporary && *temporary ? temporary : P_tmpdir);
    if (folder ? !file_make_folders(folder) : !mkdtemp(runner->folder))
        return error_errno(err, "cannot make the folder \"%s\"", runner->folder);
    sigemptyset(&runner->signals);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        struct sigaction action;

        /* A sweep under nohup goes on. */
        if (signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
            sigaddset(&runner->signals, signals[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &runner->signals, &runner->inherited_mask);
    return true;
}

void runner_close(struct runner *runner)
{
    free(runner->folder);
    if (runner->signal)
        die_of_signal(runner->signal);
}

/* In a session of its own, so that Ctrl-C reaches only the sweep and cannot pass for a failure. */
static _Noreturn void become_run(const struct runner *runner, const struct trial *trial, int output)
{
    struct arguments words = words_new(runner, trial, trial->losses);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    char self[PATH_MAX];

    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &runner->inherited_mask, NULL);
    if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && realpath("/proc/self/exe", self))
        execv(self, words.items);
    perror("midlane sweep: cannot start midlane run");
    _exit(EXIT_CANNOT_RUN);
}

static bool start(struct runner *runner, struct trial *trial, struct error *err)
{
    unsigned number = runner->started++;
    int output;

    trial->output = text_printf("%s/%03u.log", runner->folder, number);
    if (runner->lists_losses)
        trial->losses = text_printf("%s/%03u-losses.json", runner->folder, number);
    output = open(trial->output, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (output < 0)
        return error_errno(err, "cannot write \"%s\"", trial->output);
    trial->started_ns = clock_now_ns();
    trial->pid = fork();
    if (trial->pid == 0)
        become_run(runner, trial, output);
    fd_close(&output);
    return trial->pid > 0 || error_errno(err, "cannot start a run");
}

static bool reap(struct trial *trial)
{
    int status;

    if (trial->pid <= 0 || waitpid(trial->pid, &status, WNOHANG) != trial->pid)
        return false;
    trial->pid = 0;
    trial->status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    trial->seconds = (double)(clock_now_ns() - trial->started_ns) / NS_PER_S;
    return true;
}

static void stop(struct trial trials[], size_t count)
{
    uint64_t kill_ns = clock_now_ns() + STOP_GRACE_NS;

    for (size_t i = 0; i < count; i++)
        if (trials[i].pid > 0 && kill(-trials[i].pid, SIGTERM) != 0)
            kill(trials[i].pid, SIGTERM);
    for (size_t i = 0; i < count; i++) {
        while (trials[i].pid > 0 && !reap(&trials[i])) {
            if (clock_now_ns() >= kill_ns)
                kill(-trials[i].pid, SIGKILL);
            clock_sleep_until(clock_now_ns() + STOP_CHECK_NS);
        }
    }
}

static void show_progress(const struct trial *trial, const char *label, size_t done, size_t count)
{
    char *link = trial_link(trial);
    char *verdict = trial_verdict(trial);

    if (label)
        fprintf(stderr, "[%s] ", label);
    else
        fprintf(stderr, "[%zu/%zu] ", done, count);
    fprintf(stderr, "%.120s%s, seed %" PRIu64 ": %s in %.1f s\n", link,
            strlen(link) > 120 ? "..." : "", trial->seed, verdict, trial->seconds);
    free(link);
    free(verdict);
}

bool runner_run(struct runner *runner, struct trial trials[], size_t count, const char *label)
{
    size_t started = 0;
    size_t done = 0;
    struct error err;

    while (done < count && !runner->signal && !runner->broken) {
        int number;

        if (started < count && started - done < runner->jobs) {
            runner->broken = !start(runner, &trials[started++], &err);
            if (runner->broken)
                fail(EXIT_FAILURE, &err);
            continue;
        }
        number = sigwaitinfo(&runner->signals, NULL);
        if (number == SIGUSR2)
            fputs("midlane sweep does not upgrade (end it, and start it again)\n", stderr);
        else if (number > 0 && number != SIGCHLD)
            runner->signal = number;
        for (size_t i = 0; i < started; i++) {
            if (reap(&trials[i])) {
                trials[i].done = true;
                show_progress(&trials[i], label, ++done, count);
            }
        }
    }
    stop(trials, started);
    return done == count;
}

bool trial_passed(const struct trial *trial)
{
    return trial->done && trial->status == EXIT_SUCCESS;
}

bool trial_failed(const struct trial *trial)
{
    return trial->done && trial->status != EXIT_SUCCESS;
}

char *trial_verdict(const struct trial *trial)
{
    const char *meaning = "";

    if (trial_passed(trial))
        return text_printf("passed");
    if (trial->status == EXIT_DEADLINE)
        meaning = " (the deadline)";
    else if (trial->status == EXIT_STRICT)
        meaning = " (--strict)";
    return text_printf("failed with status %d%s", trial->status, meaning);
}

char *trial_link(const struct trial *trial)
{
    const char *specs[DIRECTIONS];

    for (size_t d = 0; d < DIRECTIONS; d++) {
        specs[d] = trial->netem[d] ? trial->netem[d] : trial->netem[BOTH_WAYS];
        if (!specs[d] || !*specs[d])
            specs[d] = "off";
    }
    if (strcmp(specs[UP], specs[DOWN]) == 0)
        return text_printf("%s", specs[UP]);
    return text_printf("up %s, down %s", specs[UP], specs[DOWN]);
}

void trial_fini(struct trial *trial)
{
    for (size_t i = 0; i < TRIAL_SPECS; i++)
        free(trial->netem[i]);
    free(trial->output);
    free(trial->losses);
}
