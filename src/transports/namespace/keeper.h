/*
 * The one process inside the private network namespace, which makes sockets there. When midlane is
 * gone it lets the trapped calls through, or they would fail in whatever the program left running.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct keeper {
    pid_t pid;
    int channel;
};

/* Call it while there is one thread. On failure errno is kept. */
bool keeper_start(struct keeper *keeper, struct error *err);
/* As socket(), closed on exec. The caller has the only reference. */
int keeper_socket(const struct keeper *keeper, int family, int type, int protocol);
/* Gives it a copy of the seccomp listener. Sets errno on failure. */
bool keeper_entrust(const struct keeper *keeper, int listener);
/* It ends once no process is under the filter. */
void keeper_leave(struct keeper *keeper);
