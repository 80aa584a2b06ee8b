/* Attaching a program to an interface's ingress: through TCX, or before Linux 6.6 through clsact.
 */
#pragma once

#include "base/error.h"

struct hooks {
    bool clsact;
    /* For clsact: our filters' number, and the socket whose name says that it is in use. */
    unsigned handle;
    int handle_lock;
};

struct hook {
    unsigned interface;
    int link;      /* TCX detaches when this closes. */
    bool filtered; /* A clsact filter stays until it is removed. */
};

/* Removes the filters that a midlane which was killed has left behind. */
void hooks_init(struct hooks *hooks);
void hooks_fini(struct hooks *hooks);

/* Sets errno on failure. hook->interface must be set. */
bool hook_attach(struct hooks *hooks, struct hook *hook, int program);
void hook_detach(const struct hooks *hooks, struct hook *hook);
