/*
 * Hosts on our own subnets that do not answer ARP or neighbour discovery. The kernel holds what is
 * sent to one for seconds, charged to the listener's send buffer, which all clients share.
 */
#pragma once

#include "base/addr.h"
#include "base/limiter.h"

/* The kernel's own default bound on its table. Those beyond it are sent to as usual. */
enum { NEIGHBOURS_MAX = 1024 };

struct absent_neighbour {
    struct ip ip;
    unsigned allowance; /* Datagrams that may still go, so that the kernel keeps asking for it. */
};

/* It starts zeroed. */
struct neighbours {
    size_t count;
    uint64_t read_ns;
    struct bucket reads;
    struct absent_neighbour absent[NEIGHBOURS_MAX]; /* Sorted. */
};

/* Asks the kernel, unless that has been done too often of late. */
void neighbours_read(struct neighbours *neighbours, uint64_t now_ns);
/* Whether a datagram may be sent to this address now. */
bool neighbours_allow(struct neighbours *neighbours, const struct ip *ip, uint64_t now_ns);
