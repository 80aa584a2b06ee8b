/*
 * A thread that serves one stream for as long as one connection lasts. A stream can be out of reach
 * while the buckets are not, and waiting for it must not hold up a ban.
 */
#pragma once

#include "store/nats/bus.h"

struct side_thread {
    struct bus *bus;
    const struct nats_connection *connection;
    void (*serve)(struct side_thread *side);
    pthread_t thread;
    bool running;
    atomic_bool ending;
    atomic_bool has_tried; /* To find or make the stream. */
};

/* Set the first three members, and zero the rest. Borrows the connection until the stop. */
bool side_thread_start(struct side_thread *side, const char *name, struct error *err);
/* Waits for a last batch to be sent, unless the connection is closed. Harmless if never started. */
void side_thread_stop(struct side_thread *side);

/* These are for `serve`. */

bool side_thread_is_connected(const struct side_thread *side);
bool side_thread_goes_on(const struct side_thread *side);
/* Returns `ok`. A lost connection is the bus thread's to report. */
bool side_thread_reported(const struct side_thread *side, bool ok, const struct error *why);
/* Makes the stream unless it exists. `config` has its name and limits. */
bool side_thread_find_stream(const struct side_thread *side, jsStreamConfig *config,
                             const char *subject, struct error *err);
