#include "cli/lab/child.h"

#include "base/file.h"
#include "io/rights.h"
#include "preload/handover.h"
#include "transports/namespace/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHIM_NAME "libmidlane-preload.so"

/* From the program's own folder: in the build tree, then when installed. */
static const char *const shim_folders[] = { ".", "../lib/midlane" };

static bool find_shim(char path[PATH_MAX], struct error *err)
{
    char folder[PATH_MAX];
    char candidate[PATH_MAX + 64];

    if (!realpath("/proc/self/exe", folder))
        return error_errno(err, "cannot find midlane's own folder through /proc/self/exe");
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < ARRAY_LEN(shim_folders); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" SHIM_NAME, folder, shim_folders[i]);
        if (realpath(candidate, path) && access(path, R_OK) == 0)
            return true;
    }
    return error_set(err,
                     "cannot find " SHIM_NAME " in \"%s\" or \"%s/../lib/midlane\" "
                     "(`make` builds it and `make install` installs it)",
                     folder, folder);
}

/* LD_PRELOAD cannot quote a space or a colon, so such a path goes by a descriptor of ours. */
static bool make_preloadable(char path[PATH_MAX], struct error *err)
{
    int kept_open;

    if (!strpbrk(path, " :$"))
        return true;
    kept_open = open(path, O_RDONLY | O_CLOEXEC);
    if (kept_open < 0)
        return error_errno(err, "cannot open \"%s\"", path);
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), kept_open);
    return true;
}

static bool append_variable(const char *name, const char *item)
{
    const char *old = getenv(name);
    char *joined;
    bool ok;

    if (!old || !*old)
        return setenv(name, item, 1) == 0;
    if (asprintf(&joined, "%s:%s", old, item) < 0)
        return false;
    ok = setenv(name, joined, 1) == 0;
    free(joined);
    return ok;
}

/* `shim` is NULL for a program that is trapped instead. */
static bool set_environment(const char *shim, const char *setting)
{
    /* A program on libmidlane needs no second lab, unless the user names one. */
    if (setenv("MIDLANE_PROXY", "off", 0) != 0)
        return false;
    /* AddressSanitizer refuses to start behind a preloaded library unless told that it is fine. */
    return !shim || (append_variable("LD_PRELOAD", shim) &&
                     append_variable("ASAN_OPTIONS", "verify_asan_link_order=0") &&
                     setenv(HANDOVER_VARIABLE, setting, 1) == 0);
}

_Noreturn static void become(int gate, char **argv, const char *shim, const char *setting)
{
    char go;
    int error;

    /* Without the lab its sockets are dead, and this is how SIGKILL is passed on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!shim) {
        int listener = trap_install();

        error = listener < 0 ? errno : 0;
        rights_send(gate, &error, sizeof error, listener);
    }
    if (read(gate, &go, sizeof go) != sizeof go)
        _exit(EXIT_FAILURE);
    if (set_environment(shim, setting))
        execvp(argv[0], argv);
    error = errno;
    (void)send(gate, &error, sizeof error, MSG_NOSIGNAL);
    _exit(EXIT_CANNOT_RUN);
}

static void note_stranger(pid_t pid, void *arg)
{
    struct child *child = arg;

    if (child->stranger_count < STRANGERS_MAX)
        child->strangers[child->stranger_count++] = pid;
}

static bool fork_gated(struct child *child, char **argv, const char *shim, const char *setting,
                       struct error *err)
{
    int gate[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) != 0)
        return error_errno(err, "cannot start \"%s\"", argv[0]);
    *child = (struct child){ argv[0], 0, gate[0], EXIT_FAILURE };
    process_children(getpid(), note_stranger, child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    child->pid = fork();
    if (child->pid == 0) {
        close(gate[0]);
        become(gate[1], argv, shim, setting);
    }
    if (child->pid < 0) {
        error_errno(err, "cannot start \"%s\"", argv[0]);
        close(gate[0]);
    }
    close(gate[1]);
    /* If our caller ignores SIGCHLD, the kernel would throw the exit status away. */
    signal(SIGCHLD, SIG_DFL);
    return child->pid > 0;
}

bool child_fork_preloaded(struct child *child, char **argv, const char *setting, struct error *err)
{
    char shim[PATH_MAX];

    return find_shim(shim, err) && make_preloadable(shim, err) &&
           fork_gated(child, argv, shim, setting, err);
}

bool child_fork_trapped(struct child *child, char **argv, int *listener, struct error *err)
{
    int error = 0;

    if (!fork_gated(child, argv, NULL, NULL, err))
        return false;
    if (!rights_receive(child->gate, &error, sizeof error, listener))
        error = errno;
    if (*listener >= 0)
        return true;
    child_fini(child);
    errno = error ? error : EMFILE;
    if (error == EBUSY)
        return error_set(err,
                         "this is inside another `midlane run` or seccomp supervisor, where only "
                         "--hold shim can add a link");
    return error_errno(err, "cannot put \"%s\" under a seccomp filter", argv[0]);
}

bool child_release(struct child *child, struct error *err)
{
    int error = 0;

    /* A successful exec closes the other end, and nothing is read. */
    if (send(child->gate, "", 1, MSG_NOSIGNAL) == 1)
        (void)TEMP_FAILURE_RETRY(recv(child->gate, &error, sizeof error, 0));
    fd_close(&child->gate);
    if (error == 0)
        return true;
    child_fini(child);
    child->status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (error == ENOENT && !strchr(child->name, '/'))
        return error_set(err, "cannot run \"%s\": not found on PATH (for a file here, use ./%s)",
                         child->name, child->name);
    errno = error;
    return error_errno(err, "cannot run \"%s\"", child->name);
}

bool child_reap(struct child *child)
{
    int status;

    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended != child->pid)
            continue;
        child->pid = 0;
        child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        child->status = child->signal ? EXIT_SIGNAL_BASE + child->signal : WEXITSTATUS(status);
    }
    return child->pid == 0;
}

struct family_walk {
    const struct child *child;
    process_visit *visit;
    void *arg;
};

static void walk_from(pid_t pid, void *arg)
{
    const struct family_walk *walk = arg;

    for (size_t i = 0; i < walk->child->stranger_count; i++)
        if (walk->child->strangers[i] == pid)
            return;
    process_children(pid, walk_from, arg);
    walk->visit(pid, walk->arg);
}

void child_visit_family(const struct child *child, process_visit *visit, void *arg)
{
    process_children(getpid(), walk_from, &(struct family_walk){ child, visit, arg });
}

static void note_any(pid_t pid, void *found)
{
    (void)pid;
    *(bool *)found = true;
}

bool child_has_orphans(struct child *child)
{
    bool found = false;

    if (child_reap(child))
        child_visit_family(child, note_any, &found);
    return found;
}

void child_fini(struct child *child)
{
    fd_close(&child->gate);
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    }
    child->pid = 0;
}

void die_of_signal(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}
