#include "base/memory.h"
#include "cli/commands.h"
#include "cli/serve.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Or the first socket would take a closed stream's number, and be sent the log. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

static bool is_called(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');

    return strcmp(slash ? slash + 1 : path, name) == 0;
}

static int dispatch(int argc, char **argv)
{
    /* Old service files start it through a link. ddnet-proxy's command line is midlane's own. */
    if (is_called(argv[0], "etrelay"))
        return cmd_et(argc, argv);
    if (argc > 1 && argv[1][0] != '-')
        return commands_run(argc - 1, argv + 1);
    return cmd_relay(argc, argv);
}

int main(int argc, char **argv)
{
    struct error err;
    int status;

    occupy_closed_streams();
    if (argc < 1 || sodium_init() < 0) {
        error_set(&err, "cannot start: there is no source of randomness");
        return fail(EXIT_FAILURE, &err);
    }
    memory_hook_libraries();
    status = dispatch(argc, argv);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set(&err, "cannot write to standard output");
        return fail(EXIT_FAILURE, &err);
    }
    return status;
}
