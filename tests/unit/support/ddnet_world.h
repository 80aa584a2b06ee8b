/* Model clients and their server ends, on both sides of the DDNet protocol, on a made-up network.
 */
#pragma once

#include "games/ddnet/settings.h"
#include "support/ddnet_peer.h"
#include "support/fake_host.h"

enum { WORLD_PAIRS_MAX = 4 };

/* Each end is named for the direction in which it sends: ends[UP] is the client. */
struct pair {
    struct world *world;
    const char *address;
    const struct ddnet_wire *wire;
    struct ddnet_peer ends[DIRECTIONS];
};

struct flight {
    struct flight *next;
    uint64_t due_ns;
    struct pair *pair;
    enum direction direction;
    bool past_proxy;
    size_t len;
    bool past_kernel;
    uint8_t data[];
};

struct world {
    struct fake_host *host;
    struct pair pairs[WORLD_PAIRS_MAX];
    size_t pair_count;
    struct flight *flights; /* Earliest first. */

    /* For each of the four legs. All 0 at first. */
    unsigned loss_percent;
    unsigned duplicate_percent;
    uint64_t jitter_ns;
    uint64_t random;
    unsigned upgrade_percent; /* Of an upgrade after each datagram that reaches the proxy. */
    size_t upgrades;
    size_t changed; /* Datagrams that did not leave the proxy as they came, or were its own. */

    /* After world_offload(). */
    bool offloads;
    uint64_t lateness_ns;
    size_t in_kernel;
};

/* Takes over the reference to `spec`; its protocol chooses between auto and strict. */
struct world *world_new(struct route_spec *spec);
void world_free(struct world *world);
/* The route's spec, for the test to change. */
struct ddnet_settings *world_settings(struct world *world);
/* Appends a rule for a message in the direction in which it travels. `contains` may be NULL. */
struct rule *world_add_rule(struct world *world, unsigned message, const char *contains,
                            enum rule_action action, const char *argument);

/*
 * From now on the ends send inputs and snapshots, the kernel forwards what the protocol lets it,
 * and all else reaches the protocol this much later.
 */
void world_offload(struct world *world, uint64_t lateness_ns);

/* A client that has shaken hands and nothing more. `address` must outlive the world. */
struct pair *world_connect(struct world *world, const char *address);
struct pair *world_connect_over(struct world *world, const char *address,
                                const struct ddnet_wire *wire);
/* Shakes hands again, past the network, as a client that rejoins. 0.6 takes a cookie if offered. */
void pair_rejoin(struct pair *pair);
/* A client of this version that has entered the game. What was heard on the way is discarded. */
struct pair *world_join(struct world *world, const char *address, const char *name, int version);

/* Both ends of every pair send a packet each 20 ms. */
void world_run(struct world *world, unsigned ms);
/* Delivers what is due, and what follows from that at once, without moving the clock. */
void world_deliver(struct world *world);

/* Sends one vital message, written as for ddnet_body_of(), and runs for a few packets. */
#define pair_send(pair, direction, ...)                                                            \
    pair_send_body(pair, direction, ddnet_body_in((pair)->wire, __VA_ARGS__))
void pair_send_body(struct pair *pair, enum direction direction, struct ddnet_body body);
/* What has arrived in this direction since the last call. */
const char *pair_heard(struct pair *pair, enum direction direction);
struct session *pair_session(struct pair *pair);
/* These two deliver what follows. The reply is to the last command submitted. */
bool pair_order(struct pair *pair, struct order order);
void pair_reply(struct pair *pair, struct command_result result);
