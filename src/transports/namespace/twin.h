/*
 * Makes the private namespace a twin of the host: the same interfaces, addresses, routes and rules,
 * so that the kernel picks the same source addresses and gives the same errors. Each interface but
 * loopback is a veth. Nothing comes in on any of them unless it has the wire's mark.
 */
#pragma once

#include "base/error.h"

enum { LOOPBACK_INDEX = 1, FAR_END_INDEX_BASE = 1 << 30 };

struct twin {
    int inside;  /* A netlink socket in the namespace. */
    int changes; /* Readable when the host's network has changed. */
    uint32_t mark;
};

/* Takes `inside`. On failure errno is kept, and twin_close() follows. */
bool twin_open(struct twin *twin, int inside, uint32_t mark, struct error *err);
/* Copies what has changed. Sets errno on failure. */
bool twin_follow(const struct twin *twin);
void twin_close(struct twin *twin);
