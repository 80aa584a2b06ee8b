/* A datagram that a link holds, and a queue of them that needs no memory of its own. */
#pragma once

#include "base/common.h"
#include "base/marks.h"

struct packet {
    /* The queue's. */
    struct packet *next;
    struct packet *child;
    uint64_t serial;

    uint64_t tag;
    uint64_t offered_ns;
    uint64_t due_ns;
    bool copy; /* The second of a duplicated pair. */
    bool corrupted;
    bool reordered;
    struct marks marks;
    size_t len;
    uint8_t data[];
};

/*
 * Earliest first, and among equals the one pushed first. Most packets come in that order and join
 * a list; only those that overtake pay for a pairing heap. Start it zeroed.
 */
struct packet_queue {
    struct packet *head;
    struct packet *tail;
    struct packet *heap;
    size_t count;
    uint64_t pushed;
};

void packet_queue_push(struct packet_queue *queue, struct packet *packet);
/* Both return NULL if it is empty. */
struct packet *packet_queue_peek(const struct packet_queue *queue);
struct packet *packet_queue_pop(struct packet_queue *queue);
