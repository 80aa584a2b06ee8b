/* Runs a config until a signal or control_quit(): what every long-running command comes down to. */
#pragma once

#include "config/config.h"
#include "control/service.h"

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for a failure to start. */
enum { EXIT_USAGE = 2 };

struct serve_options {
    const struct service *service; /* The command's own, or NULL. */
    void *arg;
    bool leaves_signals; /* The service handles SIGINT, SIGTERM and SIGHUP itself. */
};

/* Owns the config. Returns the exit status, having printed any error. options may be NULL. */
int serve(struct config *config, const struct serve_options *options);

/* Prints "midlane: " and the error as one line on stderr, and returns the status. */
int fail(int status, const struct error *err);
