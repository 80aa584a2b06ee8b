/* Making and questioning UDP sockets. All are non-blocking and closed on exec. */
#pragma once

#include "base/addr.h"
#include "base/error.h"

/* A socket that others write to. */
struct udp_socket {
    int fd;
    int family;
    struct addr bound; /* With the real port, if 0 was asked for. */
};

/*
 * `rival` is -1, or a socket of ours on the same port that is about to close and must not stand in
 * the way. On failure errno is kept.
 */
bool udp_listen(struct udp_socket *socket, const struct addr *addr, int rival, struct error *err);
/* Whether a further rival stands aside. Accepts -1. */
void udp_yield_port(int fd, bool yields);
/* Makes a SO_REUSEPORT pair. On failure errno is set, and second->fd is -1 or still to be closed.
 */
bool udp_listen_twice(struct udp_socket *second, const struct udp_socket *first, int rival);
/* A socket for talking to one server. Returns -1 and sets errno on failure, as does the next. */
int udp_open(int family);
/* Another on the address and port of this connected one, which gets what others send there. */
int udp_open_beside(int connected);
/* `any_ip` allows an IPv6 address that only a route makes local. */
bool udp_bind(int fd, const struct addr *addr, bool any_ip);
bool udp_connect(int fd, const struct addr *addr);
struct addr udp_local_addr(int fd);
/* These two are for an int option of any socket. One that cannot be read is 0. */
bool udp_set_option(int fd, int level, int name, int value);
int udp_get_option(int fd, int level, int name);
/* The TOS of what it sends without one, and whether that may be cut up to fit the path. */
void udp_set_sending(int fd, int family, uint8_t tos, bool dont_fragment);

/* Appends to the message's control data, whose buffer must have CMSG_SPACE(len) bytes more. */
void udp_add_control(struct msghdr *message, int level, int type, const void *data, size_t len);
/* Appends the address to send from, and the interface to leave by unless that is 0. */
void udp_add_source(struct msghdr *message, const struct ip *source, unsigned interface);

#define UDP_STAMP_BYTES CMSG_SPACE(sizeof(struct timespec))

/* When a received message arrived, in Unix nanoseconds; 0 unless its socket has SO_TIMESTAMPNS. */
uint64_t udp_stamp(struct msghdr *message);
/* The same for the datagram that was read last, if it came with no ancillary data. */
uint64_t udp_last_stamp(int fd);

/* How many datagrams the kernel has dropped at this socket since *seen, which it updates. */
uint32_t udp_take_overflow(int fd, uint32_t *seen);
/* What waits to be read, as the kernel charges it to the buffer. */
uint32_t udp_unread_bytes(int fd);

struct udp_unread {
    uint32_t count;
    uint64_t bytes;
};

/* Empties a socket that is about to close, and says what it held. */
struct udp_unread udp_discard(int fd);

struct udp_send_buffer {
    uint32_t queued;
    uint32_t size;
};

struct udp_send_buffer udp_send_buffer(int fd);
/* The address that a new socket would send from. False, with errno set, if there is no way. */
bool udp_source_toward(const struct addr *server, struct ip *source);
/* Whether what is sent to this address stays on this machine. */
bool udp_is_local(const struct ip *ip);
