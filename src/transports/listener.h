/* A socket on which a route hears from anyone. Its transport opens and closes it. */
#pragma once

#include "engine/shard.h"
#include "io/udp.h"

/* Under load, the more is read before sending, the more datagrams share a socket and a call. */
enum { LISTENER_BATCHES = OUTBOX_SLOTS / INBOX_SLOTS };

struct listener {
    struct watch watch;
    struct udp_socket socket;
    struct shard *shard;
    uint32_t overflow;
    /* The watch on its send buffer, in the kernel's bytes. */
    uint32_t unchecked;
    uint32_t check_step;
    uint32_t checked_round;
    uint32_t usual_queued;
};

/* The data is valid only during the call. */
typedef void listener_take(struct shard *shard, const struct peer *sender, const uint8_t *data,
                           size_t len, struct marks marks);

/* Reads as much as one turn allows. */
void listener_read(struct listener *listener, listener_take *take);
/* One batch of that. Returns how many datagrams it had, or -1. */
int listener_read_batch(struct listener *listener, listener_take *take);
/* The two steps of that: the first once, and the second for each slot that it has filled. */
int listener_fill_inbox(struct listener *listener);
void listener_hand_on(struct listener *listener, const struct peer *sender, int slot,
                      listener_take *take);
/* Counts on the route what the kernel has dropped at this socket since the last call. */
void listener_count_overflow(struct listener *listener);
/* Puts a datagram in the worker's outbox, unless it would only use up the send buffer. */
enum drop listener_send(struct listener *listener, const struct peer *to,
                        struct tx_datagram *datagram);
/* Its socket, which is bound to `addr`, in fields below 10. Returns whether it has one. */
bool listener_keep(struct listener *listener, const struct addr *addr, struct saved *saved);
