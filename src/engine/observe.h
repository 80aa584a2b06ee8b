/* Telling taps, the debug log and the control thread what passes. `session` may be NULL. */
#pragma once

#include "engine/path.h"
#include "model/event.h"

void observe_wire(struct route *route, const struct session *session, const struct peer *peer,
                  enum direction direction, const uint8_t *data, size_t len);
void observe_fate(struct route *route, const struct session *session, const struct peer *peer,
                  const struct tap_datagram *seen);
void observe_event(struct route *route, const struct session *session, enum event_kind kind,
                   const char *text, uint16_t port);
