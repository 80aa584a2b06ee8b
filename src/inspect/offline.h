/* Shows the connections in a capture. */
#pragma once

#include "inspect/inspector.h"
#include "inspect/pcap.h"

struct offline {
    struct inspector *inspector;
    const struct game *game;
    uint16_t port; /* The server's, for connections that began before the capture; or 0. */
    uint64_t shown;
    uint64_t skipped; /* Datagrams of no known connection. */
    uint64_t unknown; /* Those that were shown all the same. */
    struct skips not_udp;
};

bool offline_read(struct offline *offline, FILE *file, struct error *err);
