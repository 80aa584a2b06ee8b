/*
 * The program under `midlane run`. It is forked before the relay starts, so it inherits the user's
 * limits and signal settings and not the relay's, and is held until the lab is ready.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* As shells report a program that cannot be run, and one that a signal ended. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

struct child {
    const char *name;
    pid_t pid; /* 0 once it has ended. */
    int gate;  /* -1 once it has been let go. */
    int status;
    int signal; /* The one that ended it, or 0. */
    bool adopts_orphans;
};

/* Call it while there is one thread. `setting` is for the shim's environment variable. */
bool child_fork(struct child *child, char **argv, const char *setting, struct error *err);
/* Lets it become the program. If that fails, it has ended and `status` says how. */
bool child_release(struct child *child, struct error *err);
/* Whether it has ended, and `status` is what a shell would report. Does not wait. */
bool child_reap(struct child *child);
/* Whether it has ended and left processes running. Does not wait. */
bool child_has_orphans(struct child *child);
/* Kills it if it still runs. */
void child_fini(struct child *child);
