/*
 * How a route's datagrams come and go: it owns the sockets, and the engine all the rest. An
 * addressing hands what a client sent to route_receive(), and what came back to session_receive().
 * Every function runs on the route's worker.
 */
#pragma once

#include "base/error.h"
#include "games/context.h"
#include "io/outbox.h"

struct route;
struct session;

struct transport {
    /*
     * Binds the route's sockets, with their watches paused, and sets route->sockets and
     * route->view.listen. `before` is NULL or the route that is about to stop in its favour, on the
     * same worker. On failure errno is kept, and `close` follows.
     */
    bool (*open)(struct route *route, const struct route *before, struct error *err);
    void (*start)(struct route *route);
    /* After the last session's `hang_up`. */
    void (*close)(struct route *route);

    /* Gives a new session its way to the server: sets session->server and session->view.source. */
    enum drop (*connect)(struct session *session);
    /* Nothing more will go up. Called once after a `connect` that succeeded; may be NULL. */
    void (*hang_up)(struct session *session);
    /* Puts a datagram in the worker's outbox, or returns why not. */
    enum drop (*transmit)(struct session *session, enum direction direction,
                          struct tx_datagram *datagram);

    /* The rest may be NULL. */

    void (*rebind)(struct session *session);
    /* Every second while the route has sessions: mends those whose way has broken. */
    void (*review)(struct route *route);
    /* Stops reading from clients, whose sockets another route has taken over. */
    void (*pause)(struct route *route);
    /* Brings the count of what the kernel dropped up to date. */
    void (*count_overflow)(struct route *route);
    /* For protocols: see protocol_send_public() and protocol_ask_server(). */
    enum drop (*send_public)(struct route *route, const struct peer *to,
                             struct tx_datagram *datagram);
    enum drop (*ask_server)(struct route *route, struct tx_datagram *datagram);
};

/* To the route's server, through a socket for each session. */
extern const struct transport server_transport;
