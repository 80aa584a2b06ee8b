/*
 * Looks through the program's processes for UDP sockets of the host's: those that the shim missed,
 * and those that were inherited or passed in from outside.
 */
#pragma once

#include "cli/lab/hold.h"

void socket_scan_run(struct hold *hold, const struct child *child);
