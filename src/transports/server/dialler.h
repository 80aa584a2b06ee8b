/*
 * The way to one server: the route's own socket to it, and the watch on which of our addresses
 * leads there. A connected socket keeps the address that it was dialled from, even one that is
 * gone.
 */
#pragma once

#include "engine/shard.h"
#include "transports/server/side.h"

struct dialler {
    struct backend *backend;
    struct watch watch; /* Opened at the first question. */
    struct ip chosen;   /* The source address that it was bound to, or zeroes. */
    struct addr dialled;
    uint64_t unanswered_since_ns; /* Of its questions; 0 if the last was answered. */
    bool answered;                /* On its present socket. */
    bool cut_off;                 /* The kernel has no route to the server. */
    struct side side;
    struct addr warned_of; /* The server that was reported as silent. */
};

void dialler_init(struct dialler *dialler, struct backend *backend);
void dialler_close(struct dialler *dialler);
/* After the route has got a new spec. If it cannot follow that, it closes until the next question.
 */
bool dialler_update(struct dialler *dialler);
enum drop dialler_ask(struct dialler *dialler, struct tx_datagram *datagram);
/* Dials again for the server's sessions whose own address is gone, or leads nowhere. */
void dialler_review(struct dialler *dialler);
/* Without its descriptor, it is closed until the next question. */
void dialler_keep(struct dialler *dialler, struct saved *saved);
