/*
 * How the program's pairs relate: which two sockets talk to each other, so that a datagram crosses
 * the link once, and which datagram from a new address is an answer, so that it goes down.
 */
#pragma once

#include "base/addr.h"
#include "base/list.h"
#include "base/table.h"

struct port_pair {
    uint16_t own;
    uint16_t remote;
};

/* A socket and a remote address. */
struct socket_ends {
    int fd;
    struct addr bound;
    struct addr remote;
};

/* One for each pair. What takes a system call to learn is kept here. */
struct match {
    struct table_node by_ports;
    struct port_pair ports;
    struct socket_ends ends;
    bool remote_is_local;
    bool remote_is_group; /* A broadcast or multicast address. */
    struct ip known_as;   /* The local address at which its socket was last seen. */
    bool answered;        /* From the remote address itself. */
    struct list question; /* Linked while it is not answered, once it has sent. */
    uint64_t asked_ns;
};

struct matcher {
    struct table by_ports; /* Several may share a key. */
    struct list questions; /* The latest last. */
};

bool matcher_init(struct matcher *matcher);
void matcher_fini(struct matcher *matcher);

void match_add(struct matcher *matcher, struct match *match, const struct socket_ends *ends);
void match_remove(struct matcher *matcher, struct match *match);
/* Its socket has moved. */
void match_rebind(struct matcher *matcher, struct match *match, const struct addr *bound);
void match_note_sent(struct matcher *matcher, struct match *match, uint64_t now_ns);
void match_note_received(struct match *match);
/* Whether its remote address is its own socket. */
bool match_is_loop(const struct match *match);

/* These two are about a datagram that belongs to no pair. */

/* Whether the remote end is the program's too, and takes it through the link itself. */
bool matcher_cross_at_far_end(struct matcher *matcher, const struct socket_ends *ends, bool sending,
                              uint64_t now_ns);
/* Whether it answers what the socket sent to a group, or to another address of its sender. */
bool matcher_expect_answer(struct matcher *matcher, const struct socket_ends *ends,
                           uint64_t now_ns);
