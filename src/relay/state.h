/* What the routes of all workers share. Only this folder sees it. */
#pragma once

#include "base/list.h"
#include "base/queue.h"
#include "engine/pool.h"
#include "io/worker.h"
#include "netem/link.h"
#include "relay/relay.h"
#include "transports/server/ports.h"

#include <stdatomic.h>

struct relay {
    /* For any thread. */
    struct relay_settings settings;
    struct link_budget budget;
    struct ports *ports;
    struct leases leases;
    struct queue *events;
    struct queue *requests;
    atomic_bool wants_session_events;
    atomic_uint_fast64_t last_session_id;
    atomic_int descriptor_ceiling; /* Sessions leave those above it to files and the APIs. */
    struct offload *offload;       /* NULL unless it is on. Set before any route runs. */
    uint8_t machine_key[POOL_KEY_BYTES];

    /* For the control thread. */
    struct list routes;
    struct list retiring; /* Removed routes whose links still hold a goodbye. */
    size_t retiring_count;
    uint64_t last_route_id;
    uint64_t descriptors_wanted;
    bool warned_of_descriptors;
    struct traffic retired[DIRECTIONS];
    uint64_t retired_sessions;
    struct worker *workers[];
};

void relay_offload_free(struct offload *offload);
