/* One direction of one session's emulated link. Payloads are opaque; time is an argument. */
#pragma once

#include "base/common.h"
#include "netem/packet.h"
#include "netem/spec.h"

#include <stdatomic.h>

struct link;
struct saved;

/* The bytes that all links of a process may hold together. */
struct link_budget {
    atomic_size_t held;
    size_t max;
};

struct link_datagram {
    const uint8_t *data;
    size_t len;
    uint64_t number;    /* Its place in this session and direction, from 1. Draws depend on it. */
    uint64_t tag;       /* The caller's; comes back with the packet. */
    struct marks marks; /* So do these. */
};

enum link_fate { LINK_QUEUED, LINK_LOST, LINK_TOO_LARGE, LINK_QUEUE_FULL, LINK_NO_MEMORY };

struct link_outcome {
    enum link_fate fate;
    /* The rest holds for LINK_QUEUED. */
    bool duplicated; /* A second copy is queued too. */
    bool corrupted;
    bool reordered;
    uint64_t delay_ns;
};

/* Takes its own reference to spec. `born_ns` is when the session began. NULL without memory. */
struct link *link_new(struct link_spec *spec, uint64_t seed, uint64_t born_ns,
                      struct link_budget *budget);
/* Frees what is still queued too. */
void link_free(struct link *link);
/*
 * Applies from the next datagram on; what is queued keeps its time. On a link that keeps order, new
 * datagrams wait behind the old unless those need over a second more. spec may be NULL.
 */
void link_set(struct link *link, struct link_spec *spec, uint64_t now_ns);
struct link_spec *link_spec_of(const struct link *link);

/* Copies the datagram if it is to arrive. Even with no delay, it leaves through link_take(). */
struct link_outcome link_offer(struct link *link, const struct link_datagram *datagram,
                               uint64_t now_ns);
/* Returns the next packet that is due, for the caller to free(), or NULL. */
struct packet *link_take(struct link *link, uint64_t now_ns);
/* When link_take() next has work; NEVER if nothing is queued. */
uint64_t link_deadline(const struct link *link);
size_t link_queued(const struct link *link);
/* All but its spec. Restores into a new link, and past the budget's limit. */
void link_keep(struct link *link, struct saved *saved);
