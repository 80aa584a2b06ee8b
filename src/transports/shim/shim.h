/* `midlane run`: the lab holds the real sockets of a program that has the shim loaded. */
#pragma once

#include "preload/handover.h"

#include <stdatomic.h>

/* What `midlane run` shares with its route. It outlives the relay. */
struct shim_shared {
    /* The value of HANDOVER_VARIABLE. */
    char setting[HANDOVER_NAME_LEN + HANDOVER_KEY_LEN + 1];
    /* The worker writes the rest. */
    atomic_bool shim_loaded;
    /* Sockets that a process holds. */
    atomic_size_t held;
    /* Those, and the closed ones whose last datagrams are still on the link. */
    atomic_size_t alive;
};

extern const struct transport shim_transport;
