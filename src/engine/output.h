/* The last stretch of a datagram's way: into a link, out through the transport, or dropped. */
#pragma once

#include "engine/observe.h"

/* Sends on what the protocol has let through, or made. */
void output_pass(struct session *session, struct tap_datagram *seen, const uint8_t *data,
                 size_t len);
/* Returns whether the link took it, and notes in `seen` what it will do to it. */
bool output_to_link(struct session *session, struct tap_datagram *seen, const uint8_t *data,
                    size_t len);
void output_transmit(struct session *session, enum direction direction, const uint8_t *data,
                     size_t len, struct marks marks);
void output_drop(struct session *session, struct tap_datagram *seen, enum drop reason);
void output_drop_queued(struct session *session, enum direction direction);
