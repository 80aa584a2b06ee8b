/*
 * Brings the ledger and the sanctions bucket to agree. A ruling counts as sent only once it comes
 * back through the watch, and is written only over the revision last seen. So a write that is late,
 * lost or repeated can never undo a newer one.
 */
#pragma once

#include "store/journal.h"
#include "store/nats/bus.h"

enum { IN_FLIGHT_MAX = 1024 };

struct rulings {
    /* Set these before rulings_start(). */
    struct bus *bus;
    struct ledger *ledger;
    struct journal *journal;
    void (*skip)(void *arg, const struct error *why); /* An entry that there is no room for. */
    void *arg;

    struct list waiting;   /* Records that the bus lacks. */
    struct list in_flight; /* Those that have been sent, oldest first. */
    size_t unsent_count;   /* Of both. */
    size_t in_flight_count;
};

void rulings_start(struct rulings *rulings);
void rulings_stop(struct rulings *rulings);

/* The ledger's record for this sanction has changed here. */
void rulings_changed(struct rulings *rulings, const struct sanction *sanction);
/* For a new connection. The server may have been wiped, so all is unsent until it is seen there. */
void rulings_distrust(struct rulings *rulings);
/* BUS_RULING, BUS_DELETED, BUS_EXPIRED, BUS_NO_RULING or BUS_EXTENT. */
void rulings_take(struct rulings *rulings, struct bus_item *item);
/* Only once the bucket has been loaded. */
void rulings_send(struct rulings *rulings, uint64_t now_ns);
