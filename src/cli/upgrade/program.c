#include "cli/upgrade/program.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every release is started in these two ways by the one before. The variable holds a descriptor. */
#define STATE_VARIABLE "MIDLANE_UPGRADE_STATE"
/* A flag, since a release that knows no upgrade must refuse to start. */
static char check_flag[] = "--check-upgrade";

static struct {
    int argc;
    char **argv;
    bool is_check;
    int state; /* -1 for none. */
    void *mapped;
    size_t len;
} start = { .state = -1 };

char **program_note_start(int *argc, char **argv)
{
    const char *state = getenv(STATE_VARIABLE);
    char *end = NULL;
    long fd = state ? strtol(state, &end, 10) : -1;

    if (fd > STDERR_FILENO && fd <= INT_MAX && !*end)
        start.state = (int)fd;
    unsetenv(STATE_VARIABLE);
    start.is_check = start.state >= 0 && *argc > 1 && strcmp(argv[1], check_flag) == 0;
    if (start.is_check) {
        argv[1] = argv[0];
        argv++;
        --*argc;
    }
    /* A copy, since the flag parser puts the words in another order. */
    start.argv = (char **)calloc((size_t)*argc + 1, sizeof *argv);
    if (start.argv)
        memcpy((void *)start.argv, (void *)argv, (size_t)*argc * sizeof *argv);
    start.argc = *argc;
    return argv;
}

static bool is_descriptor(const char *path)
{
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
           strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

void program_path(char path[PATH_MAX])
{
    /* What exec was given, after any search of PATH. */
    const char *given = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    char *folder;

    path[0] = '\0';
    if (!start.argv)
        return;
    if (!given || is_descriptor(given))
        given = strchr(start.argv[0], '/') && !is_descriptor(start.argv[0]) ? start.argv[0] : "";
    /* From $PWD if that is right, which keeps the links in it too. */
    folder = given[0] && given[0] != '/' ? get_current_dir_name() : NULL;
    if (snprintf(path, PATH_MAX, "%s%s%s", folder ? folder : "", folder ? "/" : "", given) >=
        PATH_MAX)
        path[0] = '\0';
    free(folder);
}

bool program_has_checkpoint(void)
{
    return start.state >= 0;
}

bool program_open_checkpoint(struct checkpoint *checkpoint, struct error *err)
{
    struct stat info;
    void *mapped = fstat(start.state, &info) == 0 ? mmap(NULL, (size_t)info.st_size, PROT_READ,
                                                         MAP_PRIVATE | MAP_POPULATE, start.state, 0)
                                                  : MAP_FAILED;

    *checkpoint = (struct checkpoint){ 0 };
    if (mapped == MAP_FAILED)
        return error_errno(err, "cannot read the saved state that $" STATE_VARIABLE " names");
    start.mapped = mapped;
    start.len = (size_t)info.st_size;
    fd_close(&start.state);
    return checkpoint_open(checkpoint,
                           start.is_check ? CHECKPOINT_FOR_CHECK : CHECKPOINT_FOR_UPGRADE, mapped,
                           start.len, err);
}

void program_close_checkpoint(struct checkpoint *checkpoint)
{
    checkpoint_fini(checkpoint);
    if (start.mapped)
        munmap(start.mapped, start.len);
    start.mapped = NULL;
}

/* What a new program is started with. */
struct launch {
    int state;
    char variable[sizeof STATE_VARIABLE + 16];
    char **environment;
};

static void launch_fini(struct launch *launch)
{
    fd_close(&launch->state);
    free((void *)launch->environment);
}

/* Needs launch_fini() even on failure. */
static bool launch_init(struct launch *launch, const struct checkpoint *checkpoint,
                        struct error *err)
{
    size_t count = 0;

    *launch = (struct launch){ .state = memfd_create("midlane-state", 0) };
    if (launch->state < 0 ||
        !file_write_all(launch->state, checkpoint->bytes.data, checkpoint->bytes.len))
        return error_errno(err, "cannot save the state");
    while (environ[count])
        count++;
    launch->environment = (char **)calloc(count + 2, sizeof *environ);
    if (!launch->environment)
        return error_no_memory(err);
    snprintf(launch->variable, sizeof launch->variable, STATE_VARIABLE "=%d", launch->state);
    launch->environment[0] = launch->variable;
    memcpy((void *)(launch->environment + 1), (void *)environ, count * sizeof *environ);
    return true;
}

/* Returns an errno, or 0. */
static int spawn(pid_t *pid, const char *path, char **words, char **environment, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t settings;
    sigset_t none;
    int failure;

    sigemptyset(&none);
    posix_spawnattr_init(&settings);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawn_file_actions_init(&files);
    if (!(failure = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)) &&
        !(failure = posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO)))
        failure = posix_spawn(pid, path, &files, &settings, words, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&settings);
    return failure;
}

pid_t program_spawn_check(const char *path, const struct checkpoint *checkpoint, int output,
                          struct error *err)
{
    char **words = (char **)calloc_or_error(((size_t)start.argc + 2) * sizeof *words, err);
    struct launch launch;
    pid_t pid = -1;

    if (launch_init(&launch, checkpoint, err) && words) {
        memcpy((void *)(words + 1), (void *)start.argv, (size_t)start.argc * sizeof *words);
        words[0] = start.argv[0];
        words[1] = check_flag;
        errno = spawn(&pid, path, words, launch.environment, output);
        if (errno) {
            error_errno(err, "cannot run \"%s\"", path);
            pid = -1;
        }
    }
    launch_fini(&launch);
    free((void *)words);
    return pid;
}

void program_exec(const char *path, struct checkpoint *checkpoint, struct error *err)
{
    struct launch launch;

    if (launch_init(&launch, checkpoint, err)) {
        checkpoint_pass_descriptors(checkpoint, true);
        execve(path, start.argv, launch.environment);
        error_errno(err, "cannot run \"%s\"", path);
        checkpoint_pass_descriptors(checkpoint, false);
    }
    launch_fini(&launch);
}
