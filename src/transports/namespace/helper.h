/*
 * The one process inside the private network namespace, which makes sockets there. When midlane is
 * gone it lets the trapped calls through, or they would fail in whatever the program left running.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct helper {
    pid_t pid;
    int channel;
};

/* Call it while there is one thread. On failure errno is kept. */
bool helper_start(struct helper *helper, struct error *err);
/* As socket(), closed on exec. The caller has the only reference. */
int helper_socket(const struct helper *helper, int family, int type, int protocol);
/* Gives it a copy of the seccomp listener. Sets errno on failure. */
bool helper_hand_over(const struct helper *helper, int listener);
/* It ends once no process is under the filter. */
void helper_detach(struct helper *helper);
