/* What the kernel's routing tables and its connection tracking say. */
#pragma once

#include "base/addr.h"

struct netlink_route {
    enum { ROUTE_NONE, ROUTE_LOCAL, ROUTE_PLAIN, ROUTE_SPECIAL } kind;
    unsigned interface;
    unsigned mtu; /* 0 if it is the interface's. */
};

/* Returns a descriptor for netlink_route_find(), or -1 where netlink is forbidden. */
int netlink_route_open(void);
/* The way that a datagram would take. `from` may be NULL. False if the kernel gave no answer. */
bool netlink_route_find(int fd, const struct ip *from, const struct ip *to,
                        struct netlink_route *out);

/* `given_up` says that the kernel will ask for it again only when something is sent to it. */
typedef void neighbour_visit(void *arg, const struct ip *ip, bool given_up);
/* Visits each neighbour whose link address the kernel lacks; none where netlink is forbidden. */
void netlink_unresolved_neighbours(neighbour_visit *visit, void *arg);

/* Returns a descriptor for netlink_nat_translates(), or -1 on a kernel without netfilter. */
int netlink_nat_open(void);
/*
 * Whether netfilter rewrites an address or a port of the UDP flow between these two, whichever of
 * them began it. Closes *fd if the kernel turns out to have no way to tell.
 */
bool netlink_nat_translates(int *fd, const struct addr *ours, const struct addr *theirs);

typedef void address_visit(void *arg, const struct addr *addr);
/*
 * Visits where datagrams of each translated UDP flow are addressed when they come in, before
 * netfilter sends them elsewhere. It reads the whole table. False if it could not read all.
 */
bool netlink_nat_diversions(address_visit *visit, void *arg);

/* Returns a descriptor for netlink_route_changed(), or -1. */
int netlink_route_watch(void);
/* Whether any route, rule or interface has changed since the last call. */
bool netlink_route_changed(int fd);
