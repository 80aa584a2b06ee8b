/* Numbered chat in both directions under drop, replace and notice rules, and what must arrive. */
#pragma once

#include "support/ddnet_world.h"

enum chatter_kind {
    CHATTER_PLAIN,
    CHATTER_DROPPED,
    CHATTER_REPLACED,
    CHATTER_NOTICED,
    CHATTER_KINDS
};

/* Start it zeroed, but for the pair. */
struct chatter {
    struct pair *pair;
    unsigned lines;
    size_t notices;
    char *expected[DIRECTIONS];
    size_t expected_len[DIRECTIONS];
};

void chatter_add_rules(struct world *world);
/* Queues a line with `padding` extra bytes, unless its sender's window is full. */
bool chatter_say(struct chatter *chatter, enum direction direction, enum chatter_kind kind,
                 unsigned padding);
/* Runs until both senders have their acks and the notices have had time. False if they never do. */
bool chatter_settle(struct chatter *chatter);
/*
 * Whether each line arrived once and in order: all of them and every notice if `complete`, or else
 * some from the start. Frees what was expected, and starts afresh.
 */
bool chatter_verify(struct chatter *chatter, bool complete);
/*
 * Crashes the proxy, and returns whether the connection goes on. If not, what was under way is
 * discarded, what has arrived so far must verify, and the client rejoins.
 */
bool chatter_crash(struct chatter *chatter);
