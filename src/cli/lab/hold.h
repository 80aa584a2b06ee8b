/* Chooses how `midlane run` holds its program. */
#pragma once

#include "cli/lab/child.h"
#include "config/config.h"
#include "transports/namespace/namespace.h"
#include "transports/shim/shim.h"

struct hold {
    enum hold_way way; /* Never HOLD_AUTO, once the child is forked. */
    struct shim_shared shim;
    struct namespace_shared namespace;
    struct socket_counts counts;
    struct escapes escapes;
    ino_t suspect; /* Under the shim, the stray socket that the last scan found. */
};

/* Forks the child, on the way that fits. Call it while there is one thread. */
bool hold_fork(struct hold *hold, const struct run_config *config, struct child *child, char **argv,
               struct error *err);
void hold_close(struct hold *hold);
