/*
 * `midlane run` for any program: seccomp hands it real UDP sockets that live in a private network
 * namespace, and the lab carries their datagrams to mirror sockets on the host.
 */
#pragma once

#include "transports/held/escapes.h"
#include "transports/held/sockets.h"
#include "transports/namespace/helper.h"
#include "transports/namespace/twin.h"
#include "transports/namespace/wire.h"

/* What `midlane run` shares with its route. It outlives the relay. */
struct namespace_shared {
    struct helper helper;
    struct twin twin;
    struct wire wire;
    int closures; /* Announces each UDP socket of the namespace that is destroyed. */
    int listener; /* From trap_install(), once the program is forked. */
    struct socket_counts *counts;
    struct escapes *escapes;
};

extern const struct transport namespace_transport;
