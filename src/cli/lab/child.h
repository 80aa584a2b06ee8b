/*
 * The program under `midlane run`. It is forked before the relay starts, so it inherits the user's
 * limits and signal settings and not the relay's, and is held until the lab is ready.
 */
#pragma once

#include "base/error.h"
#include "io/process.h"

/* As shells report a program that cannot be run, and one that a signal ended. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };
/* As timeout(1) has them. */
enum { EXIT_DEADLINE = 124, EXIT_STRICT = 125 };

enum { STRANGERS_MAX = 64 };

struct child {
    const char *name;
    pid_t pid; /* 0 once it has ended. */
    int gate;  /* -1 once it has been let go. */
    int status;
    int signal; /* The one that ended it, or 0. */
    /* Our children from before, such as a shell's `2> >(tee)`, which would pass for its orphans. */
    size_t stranger_count;
    pid_t strangers[STRANGERS_MAX];
};

/* Call one of these while there is one thread. `setting` is for the shim's environment variable. */
bool child_fork_preloaded(struct child *child, char **argv, const char *setting, struct error *err);
/* Under the seccomp filter, whose listener becomes the caller's. */
bool child_fork_trapped(struct child *child, char **argv, int *listener, struct error *err);
/* Lets it become the program. If that fails, it has ended and `status` says how. */
bool child_release(struct child *child, struct error *err);
/* Whether it has ended, and `status` is what a shell would report. Does not wait. */
bool child_reap(struct child *child);
/* Whether it has ended and left processes running. Does not wait. */
bool child_has_orphans(struct child *child);
/* Visits it, its orphans and all their descendants, children before their parent. */
void child_visit_family(const struct child *child, process_visit *visit, void *arg);
/* Kills it if it still runs. */
void child_fini(struct child *child);

/* Ends our own process: a shell stops its script at Ctrl-C only if the command died of it. */
void die_of_signal(int number);
