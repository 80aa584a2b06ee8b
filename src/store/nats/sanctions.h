/*
 * Brings the ledger and the sanctions bucket to agree. A version counts as sent only once it comes
 * back through the watch, and is written only over the revision last seen. So a write that is late,
 * lost or repeated can never undo a newer one.
 */
#pragma once

#include "store/ledger_files.h"
#include "store/nats/bus.h"

enum { IN_FLIGHT_MAX = 1024 };

struct bus_sanctions {
    /* Set these before bus_sanctions_start(). */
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

void bus_sanctions_start(struct bus_sanctions *shared);
void bus_sanctions_stop(struct bus_sanctions *shared);

/* The ledger's record for this sanction has changed here. */
void bus_sanctions_changed(struct bus_sanctions *shared, const struct sanction *sanction);
/* For a new connection. The server may have been wiped, so all is unsent until it is seen there. */
void bus_sanctions_distrust(struct bus_sanctions *shared);
/* BUS_SANCTION_VERSION, BUS_DELETED, BUS_EXPIRED, BUS_NO_SANCTION_VERSION or BUS_EXTENT. */
void bus_sanctions_take(struct bus_sanctions *shared, struct bus_item *item);
/* Only once the bucket has been loaded. */
void bus_sanctions_send(struct bus_sanctions *shared, uint64_t now_ns);
