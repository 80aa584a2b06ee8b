/* What the files of this folder keep. All of it is the control thread's. */
#pragma once

#include "engine/shard.h"
#include "transports/server/upstream.h"

/* A route as the control thread knows it. It reaches the shard only through route_call(). */
struct route {
    struct list node;
    uint64_t id;
    struct relay *relay;
    struct route_spec *spec;
    struct addr listen; /* With the real port, if 0 was asked for. */
    struct servers servers;
    struct route_wait *wait; /* NULL for one that runs. */
    bool has_started;
    bool is_unclaimed; /* It was restored, and no plan has taken it on yet. */
    struct shard shard;
};

struct relay {
    struct engine engine;
    struct sources sources;
    struct {
        const struct transport *transport;
        void *shared;
    } transports[TRANSPORTS];

    struct list routes;
    struct list retiring; /* Removed routes whose links still hold a goodbye. */
    size_t retiring_count;
    uint64_t last_route_id;
    uint64_t seed; /* Of the routes that are given none. */
    uint64_t descriptors_wanted;
    bool warned_of_descriptors;
    struct traffic retired[DIRECTIONS];
    uint64_t retired_sessions;

    /* From relay_keep() to relay_resume(). */
    struct saved *saved;
    struct list saved_routes;
    struct error revival_failure;

    unsigned worker_count;
    struct worker *workers[];
};
