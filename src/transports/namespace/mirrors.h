/* The host's sockets that stand for the program's. */
#pragma once

#include "transports/namespace/namespace.h"

struct mirrors {
    struct holder holder;
    struct namespace_shared *shared;
    struct mirror *by_port[UINT16_MAX + 1];
};

/* Sockets that share an address share a mirror: the twin's kernel deals the datagrams out. */
struct mirror {
    struct held_socket sock;
    struct mirror *next; /* On the same port. */
    struct addr bound;
    int family;
    bool v6only;
    unsigned users;
    struct ip source[FAMILIES]; /* Of the last datagram that it sent. */
};

/* Makes this the port that the socket gets if it asks for none. Sets errno on failure. */
bool pin_port(int fd, uint16_t port);

/*
 * A mirror for the twin's socket `fd`, on this address or for NULL on any free port. Returns NULL
 * with the host's errno.
 */
struct mirror *mirror_take(struct mirrors *mirrors, int fd, const union socket_addr *address,
                           socklen_t len);
/* After its last user it stays until what they sent has left. NULL is allowed. */
void mirror_release(struct mirror *mirror);
bool mirrors_port_is_closing(const struct mirrors *mirrors, uint16_t port);
/* The one that has this address, as the kernel would choose; else any on the port, or NULL. */
struct mirror *mirrors_find(const struct mirrors *mirrors, const struct addr *addr);
/* For struct way_back. */
void mirror_forget(struct held_socket *sock);
