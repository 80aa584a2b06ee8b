/*
 * How a route's datagrams come and go: it owns the sockets, and the engine all the rest. A
 * transport tells the engine what happens through engine/events.h.
 */
#pragma once

#include "base/error.h"
#include "io/outbox.h"

struct saved;
struct shard;
struct backend;
struct session;

struct transport {
    size_t session_size; /* Of session->socket, which starts zeroed. */

    /*
     * Binds the route's sockets, with their watches paused, and sets shard->sockets and the real
     * port in shard->view.listen. `before` is NULL or the route that is about to stop in its
     * favour, on the same worker. On failure errno is kept, and `close` follows.
     */
    bool (*open)(struct shard *shard, const struct shard *before, struct error *err);
    void (*start)(struct shard *shard); /* May be NULL. */
    /* After the last session's `hang_up`. */
    void (*close)(struct shard *shard);

    /* Gives a new session its way to the server: sets session->server and session->view.source. */
    enum drop (*connect)(struct session *session);
    /* Nothing more will go up. Called once after a `connect` that succeeded; may be NULL. */
    void (*hang_up)(struct session *session);
    /* Puts a datagram in the worker's outbox, or returns why not. */
    enum drop (*transmit)(struct session *session, enum direction direction,
                          struct tx_datagram *datagram);

    /* The rest may be NULL. */

    /* The route has a new spec, which its sockets must follow. */
    void (*update)(struct shard *shard);
    /* Both leave session->view.source as it is if they cannot: a new port, or a new address too. */
    void (*rebind)(struct session *session);
    void (*rebind_address)(struct session *session);
    /* It has become proven, or is proven or live no more. */
    void (*proof_changed)(struct session *session);
    /* How many sessions' datagrams wait apart from strangers'. */
    size_t (*count_seated)(const struct shard *shard);
    /* Every second while the route has sessions: mends those whose way has broken. */
    void (*review)(struct shard *shard);
    /* Stops reading from clients, whose sockets another route has taken over. */
    void (*pause)(struct shard *shard);
    /* Brings the count of what the kernel dropped up to date. */
    void (*count_overflow)(struct shard *shard);
    /* Saves the route's sockets, or restores them in place of `open`. Both or neither of these. */
    void (*keep)(struct shard *shard, struct saved *saved);
    /*
     * The same in place of `connect`, with the session's server and source set. Its record may be
     * empty. Returns whether it is connected.
     */
    bool (*keep_session)(struct session *session, struct saved *saved);
    /* For protocols: see protocol_send_public() and protocol_ask_server(). */
    enum drop (*send_public)(struct shard *shard, const struct peer *to,
                             struct tx_datagram *datagram);
    enum drop (*ask_server)(struct backend *backend, struct tx_datagram *datagram);
};
