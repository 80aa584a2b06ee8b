/*
 * The thread that talks to NATS, and the queues to and from it. It keeps no table and writes no
 * log. After any failure it connects afresh and delivers both buckets again, whole.
 */
#pragma once

#include "base/queue.h"
#include "model/history.h"
#include "store/bus_format.h"
#include "store/nats/connection.h"

#include <pthread.h>
#include <stdatomic.h>

enum bus_item_kind {
    BUS_WAKE,

    /* Either way. */
    BUS_SANCTION_VERSION, /* To the bus, it is written only if the key is still at `revision`. */
    BUS_CLAIM,
    BUS_COMMAND,
    BUS_NOTICE,

    /* To the bus: removes the version's key, unless it has changed since `revision`. */
    BUS_PURGE,

    /* From the bus. */
    BUS_HISTORY_BEGINS, /* The history's stream follows, from its start. */
    BUS_HISTORY_ENTRY,
    BUS_HISTORY_LOADED,
    BUS_CONNECTED,
    BUS_LOADED,
    BUS_LOST,                /* With `error`; also when an attempt to connect fails. */
    BUS_TROUBLE,             /* With `error`; the connection goes on. */
    BUS_SKIPPED,             /* With `error`, about a malformed entry. */
    BUS_DELETED,             /* Someone deleted the key of the version's kind, range and route. */
    BUS_EXPIRED,             /* The server dropped that key, by a limit of the bucket's. */
    BUS_NO_SANCTION_VERSION, /* That key holds nothing that can be used. */
    BUS_EXTENT,              /* Of the sanctions bucket, after all the entries that it takes in. */
    BUS_NAMES_LOST           /* The names bucket may lack what was written to it. */
};

struct bucket_extent {
    uint64_t first; /* Revisions. */
    uint64_t last;
    uint64_t entries;
};

struct bus_item {
    enum bus_item_kind kind;
    uint64_t revision;
    int64_t time_ms;
    union {
        struct sanction_version version;
        struct name_claim claim;
        struct command command;
        struct notice notice;
        struct bucket_extent extent;
        struct history_entry entry;
        struct error error;
    };
};

struct bus {
    struct bus_identity self;
    struct nats_target target;
    bool records_inputs;
    struct queue *inputs; /* Of struct player_input. */
    _Atomic uint64_t inputs_recorded;
    _Atomic uint64_t inputs_unconfirmed; /* Sent, but perhaps never stored. */
    atomic_bool holds_inputs;
    atomic_bool sends_inputs; /* Set before `holds_inputs` is looked at. */
    int64_t history_keep_ms;  /* 0 without a history. */
    struct queue *history;    /* Of struct history_entry, to be written. */
    /* Queues of struct bus_item. */
    struct queue *news;   /* From the bus thread, which waits while it is full. */
    struct queue *outbox; /* Emptied when the connection is lost. */
    struct queue *purges; /* Sent a few at a time, as each is slow. */

    pthread_t thread;
    bool ever_loaded;
    atomic_bool reload; /* Set from any thread, to have both buckets delivered again. */
    atomic_bool stopping;
    atomic_int owners;
};

enum { BUS_OUTBOX_MAX = 4096, BUS_HISTORY_MAX = 512 };

struct bus *bus_start(const char *url, const struct bus_identity *self, bool records_inputs,
                      int64_t history_keep_ms, struct error *err);
/* Sends what is in the outbox. A thread that is stuck after a second is left to free itself. */
void bus_stop(struct bus *bus);
/* After bus_stop(). Whichever of the caller and the thread lets go last frees it. */
void bus_release(struct bus *bus);

/* These are for the bus thread and its side threads. */
void bus_deliver(struct bus *bus, const struct bus_item *item);
void bus_report(struct bus *bus, enum bus_item_kind kind, const struct error *error);
