/*
 * Brings the history and its stream to agree. An entry counts as sent only once it comes back
 * through the watch, and its id makes a second copy harmless.
 */
#pragma once

#include "store/history_format.h"
#include "store/nats/bus.h"

struct bus_history {
    /* Set these before bus_history_start(). */
    struct bus *bus;
    struct history *history;
    struct journal *journal;

    bool loaded;           /* All that the stream held has been seen. */
    struct list waiting;   /* Records that the stream lacks. */
    struct list in_flight; /* Those that have been sent. */
    size_t unsent_count;   /* Of both. */
    size_t in_flight_count;
    uint64_t resend_ns;
};

void bus_history_start(struct bus_history *shared);
void bus_history_stop(struct bus_history *shared);

/* This record was made here. */
void bus_history_added(struct bus_history *shared, struct history_record *record);
/* BUS_HISTORY_BEGINS, BUS_HISTORY_ENTRY or BUS_HISTORY_LOADED. False without memory. */
bool bus_history_take(struct bus_history *shared, const struct bus_item *item);
void bus_history_send(struct bus_history *shared, uint64_t now_ns);
