/*
 * The way of a datagram through a session. The link is on the client's side, like the player's own
 * connection:
 *
 *     up:    receive -> link -> protocol -> transmit
 *     down:  receive -> protocol -> link -> transmit
 */
#pragma once

#include "engine/session.h"

void path_receive(struct session *session, enum direction direction, const uint8_t *data,
                  size_t len, struct marks marks);
/* Moves on what the links have finished with. */
void path_deliver_due(struct session *session);
