/*
 * Looks through the program's processes for UDP sockets of the host's: those that the shim missed,
 * and those that were inherited or passed in from outside.
 */
#pragma once

#include "cli/lab/hold.h"

struct socket_scan {
    ino_t suspect; /* Under the shim, the socket that the last round found. */
};

void socket_scan_run(struct socket_scan *socket_scan, struct hold *hold, const struct child *child);
