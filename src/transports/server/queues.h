/*
 * A route's port as two sockets, so that strangers cannot overflow the queue in which players'
 * datagrams wait. A sender that is moved from one to the other keeps the order of its datagrams.
 */
#pragma once

#include "transports/listener.h"

struct queue_end {
    struct listener listener;
    /* At most this many of the kernel's bytes are unread from before the last move. */
    uint32_t older_bytes;
};

struct queues {
    struct queue_end strangers; /* Everything is sent from this one. */
    struct queue_end players;   /* Its descriptor is -1 if the port has only one socket. */
    listener_take *take;
    struct late_turn turn;
    bool inherited;
    uint32_t secret; /* For steering_key(). */
    uint32_t *keys;  /* Of those who are steered to the players' socket. */
    size_t key_count;
    /* Those whom the last move brought. What they send is held until their older datagrams pass. */
    uint32_t *arrivals;
    size_t arrival_count;
    struct list held;
    size_t held_bytes;
};

/*
 * `old` is NULL, or those of a route that is about to stop on this port. queues_close() follows
 * even on failure, which keeps errno. Without a second socket it succeeds, and says why in `lack`.
 */
bool queues_open(struct queues *queues, struct shard *shard, const struct addr *addr,
                 const struct queues *old, int *lack, struct error *err);
/* Saves them, or restores them as queues_open() opens them: bound again if need be. */
void queues_keep(struct queues *queues, struct shard *shard, const struct addr *addr, int *lack,
                 struct saved *saved);
/* `take` must be set by then. */
void queues_start(struct queues *queues);
/* Stops reading, for good. */
void queues_pause(struct queues *queues);
void queues_close(struct queues *queues);

bool queues_are_two(const struct queues *queues);
/* Whether the last move is over. It may hand datagrams to the engine. */
bool queues_settle(struct queues *queues);
/* Once it is: makes these sorted keys the players'. On failure, sets errno and changes nothing. */
bool queues_steer(struct queues *queues, const uint32_t *keys, size_t count);
void queues_count_overflow(struct queues *queues);
