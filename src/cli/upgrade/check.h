/* A new program that tries the config and the saved state in a child, while this one goes on. */
#pragma once

#include "base/checkpoint.h"

#include <sys/types.h>

enum { CHECK_WITHIN_S = 20 };

enum check_status { CHECK_UNDER_WAY, CHECK_PASSED, CHECK_FAILED };

/* Zeroed while there is none. */
struct check {
    pid_t pid;
    int output;
    const char *path;
    uint64_t limit_ns;
    char said[2048]; /* The end of its output. */
    size_t said_len;
};

/* Borrows the path. */
bool check_start(struct check *check, const char *path, const struct checkpoint *checkpoint,
                 struct error *err);
/* Ask until it is no longer under way, which ends it. */
enum check_status check_poll(struct check *check, struct error *err);
/* Ends it early. Harmless if there is none. */
void check_stop(struct check *check);
