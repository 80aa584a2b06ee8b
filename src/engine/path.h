/*
 * The way of a datagram through a session. The link is on the client's side, like the player's own
 * connection:
 *
 *     up:    receive -> link -> protocol -> transmit
 *     down:  receive -> protocol -> link -> transmit
 */
#pragma once

#include "engine/session.h"

/* A datagram as taps are to see it, which is not always as it leaves. */
struct tap_datagram {
    enum direction direction;
    const uint8_t *data;
    size_t len;
    struct fate fate;
};

/* Takes a datagram from either side. The session may be gone afterwards. */
void session_receive(struct session *session, enum direction direction, const uint8_t *data,
                     size_t len);

/* Sends on what the protocol has let through, or made. */
void path_pass(struct session *session, struct tap_datagram *seen, const uint8_t *data, size_t len);
/* Moves on what the links have finished with. The session may be gone afterwards. */
void path_deliver_due(struct session *session);
void path_drop_queued(struct session *session, enum direction direction);
