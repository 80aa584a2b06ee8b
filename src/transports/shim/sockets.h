/* The real sockets that the lab has on the program's behalf, whichever way it is held. */
#pragma once

#include "engine/session.h"
#include "preload/handover.h"
#include "transports/shim/matcher.h"

/* What one socket may read before the others have their turn. */
enum { READS_MAX = 64 };

/* The worker writes these, and `midlane run` reads them. */
struct socket_counts {
    /* Sockets that a process holds. */
    atomic_size_t held;
    /* Those, and the closed ones whose last datagrams are still on the link. */
    atomic_size_t alive;
};

struct shim_socket;

/* The way back to the program. */
struct shim_way {
    /* Hands it a datagram. Returns false with errno set, which is EAGAIN for lack of room. */
    bool (*tell)(const struct shim_socket *sock, const struct handover *header, const uint8_t *data,
                 size_t len);
    /* Has its next receive fail with this error. May be NULL. */
    void (*report)(const struct shim_socket *sock, int error);
    /* Empties the real socket's error queue, which epoll would go on reporting. */
    void (*read_errors)(const struct shim_socket *sock);
    /* The socket is being freed. */
    void (*forget)(struct shim_socket *sock);
    /* Otherwise the real socket's options are the program's, timestamps among them. */
    bool owns_options;
};

/* The start of the route's `sockets`. */
struct shim_server {
    struct shard *shard;
    const struct shim_way *way;
    struct socket_counts *counts;
    struct list sockets;
    struct table pairs_by_ends;
    struct table pairs_by_number;
    struct table pairs_by_alias;
    struct matcher matcher;
    uint32_t last_pair_number;
    unsigned aliases_made;
};

/* One of the program's sockets. It is the start of a block from malloc(). */
struct shim_socket {
    struct shim_server *server;
    struct watch real; /* -1 until it is adopted. */
    struct list pairs;
    struct timer closing;
    bool closed; /* By the program. */
    bool drained;
    enum direction inbound; /* Of the last datagram that came, to count the kernel's drops under. */
    uint32_t overflow;
    struct list node;
    struct deferred_free deferred_free;
};

/* After either `init` has failed, its `fini` or `free` still follows. */
bool shim_server_init(struct shim_server *server, struct shard *shard, const struct shim_way *way,
                      struct socket_counts *counts);
void shim_server_fini(struct shim_server *server);
void shim_server_count_overflow(struct shard *shard);

bool shim_socket_init(struct shim_socket *sock, struct shim_server *server);
/* Returns 0 or an errno. On success the descriptor is taken, and *real becomes -1. */
int shim_socket_adopt(struct shim_socket *sock, int *real);
void shim_socket_report(const struct shim_socket *sock, int error);
/* It is freed, and the real socket closed, once what the program sent has left. */
void shim_socket_close(struct shim_socket *sock);
void shim_socket_free(struct shim_socket *sock);
