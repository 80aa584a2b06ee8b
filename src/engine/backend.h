/* A server behind a route. */
#pragma once

#include "base/timers.h"
#include "engine/pool.h"
#include "games/common/probe.h"
#include "model/info.h"

/* A route's servers in their order, as the control thread has resolved and checked them. */
struct servers {
    size_t count;
    struct addr addrs[SERVERS_MAX];
    struct pool pools[SERVERS_MAX];
};

/* It stays in its place for as long as the route has that address. */
struct backend {
    struct shard *shard;
    struct addr addr;
    struct pool pool; /* Where its sessions get their source addresses. */

    /* These are written by engine/probing.c alone. */
    enum health health;
    uint64_t heard_ns;   /* Its last datagram, on any socket. */
    uint64_t refused_ns; /* The first ICMP error after that; older if there was none. */
    bool probing;
    bool probe_wanted; /* A command or the protocol waits for the result. */
    uint64_t probe_since_ns;
    struct probe probe;
    struct timer probe_timer;

    /* These are written by engine/failover.c alone. */
    uint64_t fell_ns;
    unsigned falls; /* In a row, with little time up between them. */
    uint64_t rose_ns;
    uint64_t trial_ns; /* When a newcomer is next to find out whether it is back. */
};
