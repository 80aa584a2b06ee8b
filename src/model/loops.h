/* Whether routes send to each other, so that a datagram would go round for ever. */
#pragma once

#include "base/addr.h"

/* A port of 0 is one that is not known, and leads nowhere. */
struct hop {
    struct addr listen;
    struct addr server;
    uint16_t port_count;
    const struct addr *backups;
    size_t backup_count;
};

/* Whether an address is this machine's. ip_is_loopback() finds the loops that are certain. */
typedef bool ip_locality(const struct ip *ip);

bool hop_leads_to(const struct hop *from, const struct hop *to, ip_locality *is_local);
/* Whether what the hop at `start` sends can come back to it. They are ROUTES_MAX at most. */
bool hops_loop(const struct hop *hops, size_t count, size_t start, ip_locality *is_local);
