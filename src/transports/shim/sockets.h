/* The program's sockets, as the shim has handed them over, and the way back to the program. */
#pragma once

#include "engine/session.h"
#include "transports/shim/matcher.h"
#include "transports/shim/shim.h"

/* The route's `sockets`. */
struct shim_server {
    struct shard *shard;
    struct shim_shared *shared;
    struct watch acceptor;
    struct list sockets;
    struct table pairs_by_ends;
    struct table pairs_by_number;
    struct table pairs_by_alias;
    struct matcher matcher;
    uint32_t last_pair_number;
    unsigned aliases_made;
};

/* One of the program's sockets. */
struct shim_socket {
    struct shim_server *server;
    struct watch stand_in; /* Our end of it; -1 once the program has closed its own. */
    struct watch real;     /* -1 until the shim has handed it over. */
    struct list pairs;
    struct timer closing;
    bool drained;
    enum direction inbound; /* Of the last datagram that came, to count the kernel's drops under. */
    uint32_t overflow;
    struct list node;
    struct deferred_free deferred_free;
};

/* Sends the program a message. Returns false with errno set. */
bool shim_socket_tell(const struct shim_socket *sock, const struct handover *header,
                      const uint8_t *data, size_t len);
/* Has the program's next receive fail with this error. */
void shim_socket_report(const struct shim_socket *sock, int error);
