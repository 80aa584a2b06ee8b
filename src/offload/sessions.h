/*
 * Handing sessions to the kernel and taking them back. User space keeps each session and its
 * socket, so whatever the kernel does not forward still arrives. These are for the route's worker.
 */
#pragma once

#include "engine/session.h"
#include "offload/kernel/forwarder.h"

enum { OFFLOAD_SESSIONS_MAX = FLOWS_MAX / DIRECTIONS };

/* It changes only inside worker_call(), one at a time, and so needs no lock. */
struct offload {
    struct offload_hooks hooks;
    struct forwarder *forwarder;
    volatile struct flow_meter *meters;
    uint32_t routing_epoch; /* Counts the changes to the kernel's routing, from 1. */
    size_t free_count;
    uint16_t free_slots[OFFLOAD_SESSIONS_MAX];
};

/* Where a session's two flows come in and go out. */
struct offload_plan {
    struct peer peer;
    uint64_t session_id;
    struct addr source;
    struct addr server;
    bool possible;
    struct offload_side {
        unsigned interface;
        unsigned mtu;
        bool local;
    } client_side, server_side;
};

/* For the control thread, before any route runs. It must be zeroed. */
void offload_init(struct offload *offload, struct forwarder *forwarder);
/*
 * Brings the session's counts up to date and renews its lease. Returns true, and fills in the
 * addresses of `plan`, if its way through the kernel has to be looked up.
 */
bool offload_tend(struct session *session, struct offload_plan *plan);
void offload_apply(struct session *session, const struct offload_plan *plan);
