/*
 * The two labs: ways of addressing in which a session is a pair of addresses. Whichever spoke
 * first is the client, so its datagrams go up.
 */
#pragma once

#include "preload/handover.h"

#include <stdatomic.h>

/* What `midlane run` shares with its route, as the spec's transport_arg. It outlives the relay. */
struct private_lab {
    /* The value of HANDOVER_VARIABLE. */
    char setting[HANDOVER_NAME_LEN + HANDOVER_KEY_LEN + 1];
    /* The worker writes the rest. */
    atomic_bool shim_loaded;
    /* Sockets that a process holds. */
    atomic_size_t held;
    /* Those, and the closed ones whose last datagrams are still on the link. */
    atomic_size_t alive;
};

/* After a rebind, a server sees its client at a made-up port, above those that Linux hands out. */
enum { ALIAS_PORT_FIRST = 61000, ALIAS_PORTS = UINT16_MAX + 1 - ALIAS_PORT_FIRST };

struct transport;

/* `midlane lab`: each datagram names its destination in an envelope. */
extern const struct transport lab_transport;
/* `midlane run`: the lab holds the real sockets of a program that has the shim loaded. */
extern const struct transport shim_transport;
