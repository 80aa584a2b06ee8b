/*
 * Which sessions have a seat in the players' queue of their port: the proven, in the order of their
 * proof, as far as there is room. Telling the kernel is costly, so changes are made in batches.
 */
#pragma once

#include "engine/session.h"
#include "transports/server/fronts.h"
#include "transports/server/queues.h"

/* One port of a route. */
struct seats {
    struct queues queues;
    struct list proven; /* Of struct upstream. */
    struct list stale;  /* In the seating's list, while the kernel has yet to hear of a change. */
    size_t seated;
    bool overfull;
};

struct seating {
    struct shard *shard;
    const struct fronts *fronts;
    struct list stale;
    struct timer timer;
    uint64_t next_ns; /* The earliest time for the next batch. */
    size_t room;      /* On each port. */
};

/* It must be zeroed. Fails for lack of memory. */
bool seating_init(struct seating *seating, struct shard *shard, const struct fronts *fronts);
/* It leaves the kernel alone from then on. Harmless on a zeroed one, and a second time. */
void seating_stop(struct seating *seating);
/* The session's proof has changed, or the proxy's socket through which it comes. */
void seating_follow(struct seating *seating, struct seats *seats, struct session *session);
/* Has the port's seats given out afresh, in case the kernel has more room by now. */
void seating_retry(struct seating *seating, struct seats *seats);
