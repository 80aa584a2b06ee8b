/*
 * The inside of `midlane run`'s lab. private.c keeps the program's sockets and answers the
 * shim; flows.c takes their datagrams through sessions. All of it runs on the route's worker.
 */
#pragma once

#include "engine/session.h"
#include "transports/lab/lab.h"

/* The route's `sockets`. */
struct shim_server {
    struct route *route;
    struct private_lab *shared;
    struct watch acceptor;
    struct list sockets;
    struct table flows_by_ends;
    struct table flows_by_number;
    struct table flows_by_alias;
    struct table flows_by_ports; /* Several may share a key. */
    uint32_t last_flow_number;
    unsigned aliases_made;
};

/* One of the program's sockets. */
struct shim_socket {
    struct shim_server *shim_server;
    struct watch stand_in; /* Our end of it; -1 once the program has closed its own. */
    struct watch real;     /* -1 until the shim has handed it over. */
    struct list flows;
    struct alarm closing;
    bool drained;
    enum direction inbound; /* Of the last datagram that came, to count the kernel's drops under. */
    uint32_t overflow;
    struct list node;
    struct deferred_free deferred_free;
};

/* Sends the program a message. Returns false with errno set. */
bool shim_socket_tell(const struct shim_socket *shim_socket, const struct handover *header,
                      const uint8_t *data, size_t len);
/* Has the program's next receive fail with this error. */
void shim_socket_report(const struct shim_socket *shim_socket, int error);

bool flows_init(struct shim_server *shim_server);
void flows_fini(struct shim_server *shim_server);
/* A datagram that the program sent, and one that came to its real socket. */
void flows_send(struct shim_socket *shim_socket, const struct handover *header, const uint8_t *data,
                size_t len);
void flows_receive(struct shim_socket *shim_socket, const struct handover *header,
                   const uint8_t *data, size_t len);
/* For a closed socket: drops what was coming to it. Returns when its next datagram leaves, or
 * NEVER. */
uint64_t flows_drain(struct shim_socket *shim_socket);
void flows_end(struct shim_socket *shim_socket);

/* For struct transport. */
enum drop flow_connect(struct session *session);
void flow_hang_up(struct session *session);
void flow_rebind(struct session *session);
enum drop flow_transmit(struct session *session, enum direction direction,
                        struct tx_datagram *datagram);
