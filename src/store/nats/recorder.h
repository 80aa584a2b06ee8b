/* Takes players' inputs from a queue to their stream, in batches. For the recording thread. */
#pragma once

#include "base/queue.h"
#include "store/nats/connection.h"

#include <stdatomic.h>

struct recorder {
    struct queue *inputs; /* Of struct player_input. */
    const char *instance;
    /* Read from any thread. */
    _Atomic uint64_t recorded;
    _Atomic uint64_t unconfirmed; /* Sent, but perhaps never stored. */
};

/* Creates the stream if it is absent. */
bool recorder_prepare(const struct nats_connection *connection, struct error *err);
/* Sends one batch and waits until the server has it. */
natsStatus recorder_send(struct recorder *recorder, const struct nats_connection *connection);
/* Whether a whole batch is waiting. */
bool recorder_is_behind(struct recorder *recorder);
