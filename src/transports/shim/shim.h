/* `midlane run`: the lab holds the real sockets of a program that has the shim loaded. */
#pragma once

#include "transports/held/sockets.h"

/* What `midlane run` shares with its route. It outlives the relay. */
struct shim_shared {
    /* The value of HANDOVER_VARIABLE. */
    char setting[HANDOVER_NAME_LEN + HANDOVER_KEY_LEN + 1];
    atomic_bool shim_loaded; /* The worker writes it. */
    struct socket_counts *counts;
};

extern const struct transport shim_transport;
