/* The real sockets that the lab has on the program's behalf, whichever way it is held. */
#pragma once

#include "engine/session.h"
#include "preload/handover.h"
#include "transports/held/matcher.h"

/* What one socket may read before the others have their turn. */
enum { READS_MAX = 64 };

/* The worker writes these, and `midlane run` reads them. */
struct socket_counts {
    /* Sockets that a process holds. */
    atomic_size_t held;
    /* Those, and the closed ones whose last datagrams are still on the link. */
    atomic_size_t alive;
    atomic_bool unknown_link; /* A process has asked for a link that is not there. */
};

struct held_socket;

/* The way back to the program. */
struct way_back {
    /* Hands it a datagram. Returns false with errno set, which is EAGAIN for lack of room. */
    bool (*tell)(const struct held_socket *sock, const struct handover *header, const uint8_t *data,
                 size_t len);
    /* Has its next receive fail with this error. May be NULL. */
    void (*report)(const struct held_socket *sock, int error);
    /* Empties the real socket's error queue, which epoll would go on reporting. */
    void (*read_errors)(const struct held_socket *sock);
    /* The socket is being freed. */
    void (*forget)(struct held_socket *sock);
    /* Otherwise the real socket's options are the program's, timestamps among them. */
    bool owns_options;
};

/* The start of the route's `sockets`. */
struct holder {
    struct shard *shard;
    const struct way_back *way;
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
struct held_socket {
    struct holder *holder;
    struct watch real; /* -1 until it is adopted. */
    struct list pairs;
    struct timer closing;
    bool closed; /* By the program. */
    bool drained;
    enum direction inbound; /* Of the last datagram that came, to count the kernel's drops under. */
    uint32_t overflow;
    char link_name[LINK_NAME_MAX + 1]; /* Empty for the route's link. */
    struct list node;
    struct deferred_free deferred_free;
};

/* After either `init` has failed, its `fini` or `free` still follows. */
bool holder_init(struct holder *holder, struct shard *shard, const struct way_back *way,
                 struct socket_counts *counts);
void holder_fini(struct holder *holder);
void holder_count_overflow(struct shard *shard);

bool held_socket_init(struct held_socket *sock, struct holder *holder);
/* Returns 0 or an errno. On success the descriptor is taken, and *real becomes -1. */
int held_socket_adopt(struct held_socket *sock, int *real);
void held_socket_report(const struct held_socket *sock, int error);
/* It is freed, and the real socket closed, once what the program sent has left. */
void held_socket_close(struct held_socket *sock);
void held_socket_free(struct held_socket *sock);
