/*
 * Replacing the running program. The new one first checks saved state in a child. Then what is
 * under way may finish, the workers are parked, and the new one starts in this very process.
 */
#pragma once

#include "cli/server.h"
#include "cli/upgrade/check.h"

#include <signal.h>
#include <sys/stat.h>

struct upgrade {
    struct server *server;
    struct event *timer;
    enum { UPGRADE_IDLE, UPGRADE_WANTED, UPGRADE_CHECKING, UPGRADE_SETTLING } phase;
    bool is_restart;      /* It settles in the same way, and then exits. */
    bool is_wanted_again; /* By a signal that came meanwhile, perhaps for a yet newer file. */
    struct check check;
    struct stat checked[2]; /* The program and the config file. */
    unsigned turns;         /* Of settling. */
    uint64_t limit_ns;
    sigset_t signals; /* These wait for the new program. */
};

/* Sets the server's upgrader. `signals` are those that the server handles. */
void upgrade_init(struct upgrade *upgrade, struct server *server, const sigset_t *signals);
/* Fails one that is under way, so it comes before the services close. */
void upgrade_fini(struct upgrade *upgrade);
/* For SIGUSR2. */
void upgrade_request(struct upgrade *upgrade);
/* For SIGUSR1. It takes the place of an upgrade that is being checked. */
void upgrade_request_restart(struct upgrade *upgrade);
/* In the new program, once it serves. */
void upgrade_complete(struct upgrade *upgrade, const struct checkpoint *checkpoint);
