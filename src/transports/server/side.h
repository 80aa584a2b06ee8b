/*
 * For `replies_from`: a second socket on the port of one that is connected to the server, which
 * gets what anyone else sends there. The first stays connected, and so keeps its ICMP errors.
 */
#pragma once

#include "engine/shard.h"

struct side {
    struct watch watch; /* Its fd is -1 while it is closed. */
    uint32_t overflow;
};

/*
 * Closes a socket on the server's side, unless it is closed, and counts what it held as dropped.
 * `overflow` is its count for udp_take_overflow(), or NULL.
 */
void side_close_counted(struct shard *shard, struct watch *watch, uint32_t *overflow);
/* Opens or closes it, as the route's spec asks. False if it is needed and cannot be had. */
bool side_follow_spec(struct side *side, struct shard *shard, int connected);
/* Reads into the worker's inbox, and returns how many. */
int side_read(struct side *side, struct shard *shard);
/* Whether the sender of that slot is on the list. If not, its datagram is counted as dropped. */
bool side_accepts(struct shard *shard, int slot);
/* As saved_descriptor(), for a watch that is closed when restoring. Returns whether it is open. */
bool side_keep_watch(struct shard *shard, struct watch *watch, uint32_t number,
                     struct saved *saved);
void side_keep(struct side *side, struct shard *shard, uint32_t number, struct saved *saved);
