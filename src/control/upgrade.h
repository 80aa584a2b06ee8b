/* How the APIs ask for the program to be replaced, and hear what came of it. */
#pragma once

#include "base/error.h"

struct upgrade_result {
    const struct error *failure; /* NULL on success, which the new program reports. */
    const char *old_version;
    uint64_t pause_ns;
};

/* Whatever runs the control thread provides it. */
struct upgrader {
    /* False if it will not try now. Otherwise the watchers hear the result, later. */
    bool (*begin)(struct upgrader *upgrader, struct error *err);
    void *arg;
    uint64_t done;
    uint64_t failed;
    uint64_t last_pause_ns;
};
