/*
 * The datagrams that a worker is about to send. Those of one socket leave in order and in one
 * system call, and each is then counted as forwarded or dropped.
 *
 * A run of them for one peer may go as a bundle, which the kernel cuts apart again (GSO). Most of a
 * relay's time goes on the kernel's send path, and a bundle passes that only once.
 */
#pragma once

#include "io/marks.h"
#include "io/udp.h"
#include "model/info.h"
#include "model/traffic.h"

enum { OUTBOX_SLOTS = 256, OUTBOX_BYTES = 256 << 10 };
/* A capture or a firewall sees a bundle as one packet, so only a backlog this deep is bundled. */
enum { OUTBOX_BACKLOG = 64 };

/* The bytes are copied. The socket and the counts must last until the next flush. */
struct tx_datagram {
    const uint8_t *header; /* Goes in front of the data, and is not counted. */
    size_t header_len;
    const uint8_t *data;
    size_t len;
    struct traffic *traffic;
    struct session_counts *counts; /* May be NULL. */
    struct marks marks;
    uint8_t socket_tos; /* What the socket was set to send, and so needs no saying. */
};

struct outgoing {
    int fd;
    struct outgoing *next; /* On the same socket. */
    bool is_first;
    struct msghdr message;
    size_t counted_len;
    struct traffic *traffic;
    struct session_counts *counts;
    struct iovec vector;
    union socket_addr to;
    /* A source and marks, or marks for both families; and a bundle's step. */
    _Alignas(
        struct cmsghdr) uint8_t control[2 * MARKS_CONTROL_BYTES + CMSG_SPACE(sizeof(uint16_t))];
};

struct outbox {
    bool has_gso;
    unsigned count;
    size_t used;
    struct outgoing *last_by_fd[OUTBOX_SLOTS * 4]; /* A clash only starts another chain. */
    struct outgoing entries[OUTBOX_SLOTS];
    struct mmsghdr sending[OUTBOX_SLOTS];
    struct iovec sending_vectors[OUTBOX_SLOTS];
    uint8_t bytes[OUTBOX_BYTES];
};

/* The outbox must be zeroed. */
void outbox_init(struct outbox *outbox);
void outbox_add_connected(struct outbox *outbox, int fd, const struct tx_datagram *datagram);
/* To to->addr; from to->local.ip if the socket is bound to a wildcard and that is not one. */
void outbox_add(struct outbox *outbox, const struct udp_socket *socket, const struct peer *to,
                const struct tx_datagram *datagram);
void outbox_flush(struct outbox *outbox);

/* Flushes one that is nearly full, so that the next few datagrams stay until they are flushed. */
static inline void outbox_keep_room(struct outbox *outbox)
{
    if (outbox->count > OUTBOX_SLOTS - OUTBOX_SLOTS / 8 ||
        outbox->used > OUTBOX_BYTES - OUTBOX_BYTES / 8)
        outbox_flush(outbox);
}
