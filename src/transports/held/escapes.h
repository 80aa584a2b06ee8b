/* The processes of a run that had a way past the link. For any thread. */
#pragma once

#include "io/process.h"

#include <pthread.h>

/* Further ones are neither kept nor logged. */
enum { ESCAPES_MAX = 16 };

struct escape {
    struct process process; /* Its pid is 0 if it is not known. */
    const char *how;
};

struct escapes {
    pthread_mutex_t lock;
    size_t count;
    struct escape items[ESCAPES_MAX];
};

/* `how` is a constant that follows the process's name in a sentence. Warns, once for a process. */
void escapes_note(struct escapes *escapes, pid_t thread, const char *how);
