#include "base/memory.h"
#include "cli/commands.h"
#include "cli/serve.h"
#include "cli/upgrade/program.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Or the first socket would take a closed stream's number, and be sent the log. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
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
    argv = program_note_start(&argc, argv);
    status = commands_dispatch(argc, argv);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set(&err, "cannot write to standard output");
        return fail(EXIT_FAILURE, &err);
    }
    return status;
}
