/* What the kernel's routing tables say. */
#pragma once

#include "base/addr.h"

struct kernel_route {
    enum { ROUTE_NONE, ROUTE_LOCAL, ROUTE_PLAIN, ROUTE_SPECIAL } kind;
    unsigned interface;
    unsigned mtu; /* 0 if it is the interface's. */
};

/* Returns a descriptor for kernel_route_find(), or -1 where netlink is forbidden. */
int kernel_route_open(void);
/* The way that a datagram would take. `from` may be NULL. False if the kernel gave no answer. */
bool kernel_route_find(int fd, const struct ip *from, const struct ip *to,
                       struct kernel_route *out);

/* Returns a descriptor for kernel_route_changed(), or -1. */
int kernel_route_watch(void);
/* Whether any route, rule or interface has changed since the last call. */
bool kernel_route_changed(int fd);
