#include "cli/upgrade/check.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/upgrade/program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of one poll, so that a program that only talks cannot hold the control thread. */
enum { READS_MAX = 128 };

bool check_start(struct check *check, const char *path, const struct checkpoint *checkpoint,
                 struct error *err)
{
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot run \"%s\"", path);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    /* If our caller ignores SIGCHLD, the kernel would throw the exit status away. */
    signal(SIGCHLD, SIG_DFL);
    pid = program_spawn_check(path, checkpoint, ends[1], err);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return false;
    }
    *check = (struct check){ pid, ends[0], path, clock_now_ns() + CHECK_WITHIN_S * NS_PER_S };
    return true;
}

void check_stop(struct check *check)
{
    if (!check->pid)
        return;
    kill(-check->pid, SIGKILL);
    kill(check->pid, SIGKILL);
    waitpid(check->pid, NULL, 0);
    fd_close(&check->output);
    check->pid = 0;
}

static void take_output(struct check *check)
{
    const size_t half = sizeof check->said / 2;

    for (int i = 0; i < READS_MAX; i++) {
        ssize_t len;

        if (check->said_len == sizeof check->said - 1) {
            check->said_len -= half;
            memmove(check->said, check->said + half, check->said_len);
        }
        len = read(check->output, check->said + check->said_len,
                   sizeof check->said - 1 - check->said_len);
        if (len <= 0)
            break;
        check->said_len += (size_t)len;
    }
}

static const char *last_line(struct check *check)
{
    const char *before;

    while (check->said_len > 0 && check->said[check->said_len - 1] == '\n')
        check->said_len--;
    check->said[check->said_len] = '\0';
    before = memrchr(check->said, '\n', check->said_len);
    return before ? before + 1 : check->said;
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool judge(struct check *check, const siginfo_t *end, struct error *err)
{
    const char *line = last_line(check);
    const char *path = check->path;

    if (end->si_code != CLD_EXITED)
        return error_set(err, "\"%s\" died in its check (%s)", path, strsignal(end->si_status));
    if (end->si_status == 0)
        return begins_with(line, PROGRAM_ACCEPTS) ||
               error_set(err, "\"%s\" is no midlane that can take over", path);
    if (strstr(line, "--check-upgrade"))
        return error_set(err, "\"%s\" is a midlane from before upgrades (restart to use it)", path);
    if (begins_with(line, "midlane: "))
        return error_set(err, "the new midlane refuses: %s", line + strlen("midlane: "));
    return error_set(err, "\"%s\" failed its check with status %d%s%s", path, end->si_status,
                     *line ? ": " : "", line);
}

enum check_status check_poll(struct check *check, struct error *err)
{
    siginfo_t end = { 0 };
    bool passed;

    /* It is not reaped yet, so that the number of its group stays its own. */
    waitid(P_PID, (id_t)check->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    take_output(check);
    if (end.si_pid)
        passed = judge(check, &end, err);
    else if (clock_now_ns() >= check->limit_ns)
        passed =
            error_set(err, "\"%s\" did not finish its check in %d s", check->path, CHECK_WITHIN_S);
    else
        return CHECK_UNDER_WAY;
    check_stop(check);
    return passed ? CHECK_PASSED : CHECK_FAILED;
}
