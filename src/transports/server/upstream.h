/* A session's own socket to the server, with the source port and address that it holds. */
#pragma once

#include "engine/session.h"
#include "transports/server/ports.h"
#include "transports/server/side.h"

/* The ports and addresses that the sessions of all routes draw from. Any thread may use it. */
struct sources {
    struct ports *ports;
    struct pool_table mappings;
    uint8_t machine_key[POOL_KEY_BYTES];
};

struct upstream {
    struct watch watch;
    struct side side;
    struct pool_mapping *mapping;
    struct list seat; /* See transports/server/seating.h. */
    uint32_t read_round;
    uint32_t overflow;
    bool in_burst;
    bool answered;            /* On this socket. */
    bool may_have_overflowed; /* Since the kernel's drops were last counted. */
    bool has_foreign_port;    /* Restored on one that `ports` did not give, and must not get. */
    /* What the socket is set to, if it has been. */
    bool is_configured;
    bool dont_fragment;
    uint8_t tos;
};

/* It must be zeroed. sources_fini() follows even on failure, which is for lack of memory. */
bool sources_init(struct sources *sources);
void sources_fini(struct sources *sources);

struct upstream *upstream_of(const struct session *session);

/* These are the session functions of struct transport. */
enum drop upstream_connect(struct session *session);
void upstream_hang_up(struct session *session);
void upstream_rebind(struct session *session);
void upstream_rebind_address(struct session *session);
bool upstream_keep(struct session *session, struct saved *saved);

/*
 * Queues a datagram for a socket connected to the route's server, which may have `answered` on it.
 * `peer` is its sender, or NULL.
 */
void upstream_send(struct shard *shard, int fd, const struct peer *peer, bool answered,
                   struct tx_datagram *datagram);
/* After the route has got a new spec. */
void upstream_update(struct session *session);
void upstream_count_overflow(struct session *session);
