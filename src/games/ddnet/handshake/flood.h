/*
 * Decides when a route answers handshakes itself, and bounds what else strangers can make its
 * server read while it is flooded. Sets `answers_handshakes` and `flooded` in the route.
 */
#pragma once

#include "base/limiter.h"
#include "base/saved.h"
#include "games/context.h"

enum {
    /* A flood is more unfinished handshakes than this at once, or than this each second. */
    DDNET_FLOOD_BURST = 64,
    DDNET_FLOOD_PER_S = 32,
};

/* It is over after this long below those limits. */
#define DDNET_FLOOD_CALM_NS (10 * NS_PER_S)

/* Each has its own, so that a flood of one kind leaves room for the others. */
enum ddnet_allowance {
    DDNET_ALLOW_CHALLENGE,  /* For a server that registers itself. */
    DDNET_ALLOW_CONNLESS,   /* Those that the cache does not answer. */
    DDNET_ALLOW_UNFINISHED, /* From sessions that were opened before the flood was noticed. */
    DDNET_ALLOWANCES
};

/* Start it zeroed. */
struct ddnet_flood {
    bool knows_a_server;
    struct addr known_server; /* The last one that has shown itself to be DDNet. */
    struct bucket unfinished;
    uint64_t began_ns;
    uint64_t felt_ns; /* When the limits were last passed. */
    uint64_t cookies_before;
    uint64_t kernel_handshakes; /* As many as are accounted for. */
    uint64_t review_ns;
    uint64_t cookies_out_until_ns;
    struct bucket allowances[DDNET_ALLOWANCES];
};

/* For route_open and route_changed, and for route_wake. */
void ddnet_flood_follow_spec(struct protocol_context *ctx);
void ddnet_flood_wake(struct protocol_context *ctx);

/* The server has sent what only DDNet does. */
void ddnet_flood_see_ddnet(struct protocol_context *ctx);
/* Someone has asked to connect, and a session has finished its first handshake. */
void ddnet_flood_see_request(struct protocol_context *ctx);
void ddnet_flood_see_join(struct protocol_context *ctx);

/* Whether a client may still hold a 0.6 cookie of this route's. */
bool ddnet_flood_has_cookies_out(const struct protocol_context *ctx);
/* Whether such a datagram may go to the server. Only a call for a session uses the allowance up. */
bool ddnet_flood_allows(struct protocol_context *ctx, enum ddnet_allowance kind);

void ddnet_flood_keep(struct protocol_context *ctx, struct saved *saved);
