/* The demo's two ends: an echo server and players, who measure what the link does to them. */
#pragma once

#include "base/addr.h"
#include "model/traffic.h"

#include <event2/event.h>

enum { DEMO_PLAYERS = 4, DEMO_PACKETS_PER_S = 50, DEMO_PINGS_SHOWN = 50 };

/* One direction, as its receivers saw it. */
struct demo_measure {
    uint64_t sent;
    uint64_t settled; /* Sent so long ago that they have arrived or never will. */
    uint64_t lost;    /* Of those. */
    uint64_t arrived; /* Not counting second copies. */
    uint64_t duplicates;
    uint64_t corrupted;
    uint64_t overtaken;
    double delay_sum_ms;
    double delay_squares;
    uint64_t delay_max_ns;
};

struct demo_ping {
    enum { PING_NONE, PING_ANSWERED, PING_LOST } state;
    uint64_t round_trip_ns;
};

struct demo_traffic;

/* Opens the echo server on loopback. */
struct demo_traffic *demo_traffic_new(struct addr *server, struct error *err);
void demo_traffic_free(struct demo_traffic *traffic);

/* The players begin to send to the relay. Stop them before the event base goes. */
bool demo_traffic_start(struct demo_traffic *traffic, struct event_base *base,
                        const struct addr *relay, struct error *err);
void demo_traffic_stop(struct demo_traffic *traffic);

/* Forgets all that was sent in this direction so far. */
void demo_traffic_reset(struct demo_traffic *traffic, enum direction direction);
/* In these two, a packet is not taken for lost before it is loss_timeout_ns old. */
struct demo_measure demo_traffic_measure(struct demo_traffic *traffic, enum direction direction,
                                         uint64_t loss_timeout_ns);
/* A sample of one player's latest round trips, oldest first. */
void demo_traffic_pings(const struct demo_traffic *traffic, size_t player, uint64_t loss_timeout_ns,
                        struct demo_ping pings[DEMO_PINGS_SHOWN]);
