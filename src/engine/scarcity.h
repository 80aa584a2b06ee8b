/*
 * Descriptors and source ports are the whole process's. Once they have run out, a reserve of them
 * is kept free at the cost of the routes with the most unproven sessions, so that a newcomer to any
 * other route finds a socket without waiting for another worker.
 */
#pragma once

#include "io/worker.h"

struct session;
struct shard;

/* One worker's part. Other workers read `unproven`, and post `shed`. */
struct holding {
    struct scarcity *scarcity;
    struct worker *worker;
    struct list shards; /* Those that have unproven sessions. */
    atomic_size_t unproven;
    struct chore shed;
};

struct scarcity {
    atomic_size_t routes;
    atomic_size_t sockets; /* Of sessions. */
    atomic_size_t target;  /* The reserve starts at this many. */
    atomic_uint_fast64_t until_ns;
    size_t holding_count;
    struct holding *holdings;
};

/* It must be zeroed. Fails for lack of memory. */
bool scarcity_init(struct scarcity *scarcity, struct worker *const *workers, size_t count);
/* After the workers have stopped. */
void scarcity_fini(struct scarcity *scarcity);

/* A route whose sessions have no sockets of their own takes no part. */
void scarcity_join(struct shard *shard);
void scarcity_leave(struct shard *shard);
/* After a change to the session's state, its proof, or whether it is connected. */
void scarcity_file(struct session *session);

/*
 * Before a session is opened: makes room, or has another worker make it. False if it is for the
 * newcomer's own route to make room.
 */
bool scarcity_admit(struct shard *shard);
/* No socket was to be had. Returns whether this worker has freed any since. */
bool scarcity_relieve(struct shard *shard, bool for_query);
