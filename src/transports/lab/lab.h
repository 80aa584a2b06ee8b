/*
 * `midlane lab`: each datagram names its destination in an envelope. As in `midlane run`, a session
 * is a pair of addresses. Whichever spoke first is the client, so its datagrams go up.
 */
#pragma once

#include "engine/transport.h"

/* After a rebind, a server sees its client at a made-up port, above those that Linux hands out. */
enum { ALIAS_PORT_FIRST = 61000, ALIAS_PORTS = UINT16_MAX + 1 - ALIAS_PORT_FIRST };

extern const struct transport lab_transport;
