/* The program's sockets in the twin. midlane keeps no reference, so that a close is a close. */
#pragma once

#include "transports/namespace/mirrors.h"

struct twin_sockets {
    struct mirrors mirrors;
    struct table by_cookie;
    struct list all;
    int survivors; /* An epoll set, which a socket leaves the moment it is closed. */
};

struct twin_socket {
    struct table_node by_cookie;
    struct list node;
    uint64_t cookie;
    struct mirror *mirror; /* NULL only after a failure. */
    int groups;            /* A socket of the host's that holds its multicast memberships, or -1. */
    pid_t maker;           /* Until it is bound. */
    bool survives;
    char link_name[LINK_NAME_MAX + 1];
};

/* On failure errno is set, and twin_sockets_fini() follows. */
bool twin_sockets_init(struct twin_sockets *sockets);
void twin_sockets_fini(struct twin_sockets *sockets);

/* These return 0 or an errno. */

/* Takes note of a new socket, and keeps a port for it on the host. */
int twin_sockets_add(struct twin_sockets *sockets, int fd, pid_t maker);
int twin_socket_bind(struct twin_sockets *sockets, struct twin_socket *sock, int fd,
                     const union socket_addr *address, socklen_t len);

/* NULL if this is not one of them. */
struct twin_socket *twin_sockets_find(const struct twin_sockets *sockets, int fd);
bool twin_sockets_any_unbound(const struct twin_sockets *sockets, pid_t maker);
/* Acts on the closes that the kernel has announced. */
void twin_sockets_read_closures(struct twin_sockets *sockets);
/* Finds those that it has not announced yet. */
void twin_sockets_sweep(struct twin_sockets *sockets);
