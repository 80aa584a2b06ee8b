/*
 * The thread that records inputs for as long as one connection lasts. Their stream can be out of
 * reach while the buckets are not, and waiting for it must not hold up a ban.
 */
#pragma once

#include "store/nats/bus.h"

struct recorder {
    struct bus *bus;
    const struct nats_connection *connection;
    pthread_t thread;
    bool running;
    atomic_bool ending;
    atomic_bool has_tried; /* To find or make the stream. */
};

/* `recorder` must be zeroed. Borrows the connection until recorder_stop(). */
bool recorder_start(struct recorder *recorder, struct bus *bus,
                    const struct nats_connection *connection, struct error *err);
/* Waits for a last batch to be sent, unless the connection is closed. Harmless if never started. */
void recorder_stop(struct recorder *recorder);
