/*
 * Where the kernel screens: only at an address and port at which a listener has really received
 * strangers. So a wildcard listener claims no traffic that is only passing through this host.
 */
#pragma once

#include "base/addr.h"
#include "offload/kernel/forwarder.h"

struct door {
    struct addr local;
    unsigned interface;
    uint32_t screen;
    bool is_open;     /* The kernel has it. */
    bool is_diverted; /* Netfilter sends some of what is addressed to it elsewhere. */
};

/* For the control thread. */
struct doors {
    struct forwarder *forwarder;
    int routing;
    int nat;
    uint64_t review_ns;
    bool told_of_nat;
    bool told_of_failure;
    size_t count;
    struct door items[DOORS_MAX];
};

/* It must be zeroed. `routing` is borrowed, and is for netlink_route_find(). */
void doors_init(struct doors *doors, struct forwarder *forwarder, int routing);
void doors_fini(struct doors *doors);

/* Notes the door that this stranger came through. doors_review() then opens it. */
void doors_learn(struct doors *doors, const struct peer *stranger, uint32_t screen);
void doors_forget(struct doors *doors, uint32_t screen);
bool doors_any_open(const struct doors *doors, uint32_t screen);
/* Opens new doors, and closes those that are no longer ours alone. */
void doors_review(struct doors *doors, bool routing_changed, uint64_t now_ns);
