/*
 * Bringing saved routes back as they were. A spec is not saved whole, so each runs for a moment
 * under the one that is to follow it, but with its own name, game, ports and link.
 */
#pragma once

#include "base/list.h"
#include "base/saved.h"
#include "relay/plan.h"

/* What a plan must know of a route that has not come back yet. */
struct saved_route {
    struct list node;
    char name[ROUTE_NAME_MAX + 1];
    uint64_t id;
    char game[ROUTE_NAME_MAX + 1];
    enum transport_id transport;
    struct endpoint asked_listen;
    struct addr listen;
    uint16_t port_count;
    bool retires;
    bool waits;
    struct error waits_for;
    size_t server_count;
    struct endpoint asked_servers[SERVERS_MAX];
    struct addr servers[SERVERS_MAX];
    struct reader body;
    bool is_tried;
};

/* Those that have the name or a port of one of its steps. They are `is_unclaimed`, or retiring. */
void revival_for_plan(struct plan *plan);
/* All the others, and then revival_forget(). */
void revival_finish(struct relay *relay, struct route_spec *defaults);
void revival_forget(struct relay *relay);
