/* What the benchmark tells a peer to do: a line such as "pace 50000 1000". */
#pragma once

#include "base/error.h"

enum { ORDER_LINE_MAX = 64 };

struct peer_order {
    char name[16];
    uint64_t amount;
    uint64_t duration_ns; /* Milliseconds on the line. */
};

bool peer_order_parse(const char *line, struct peer_order *order, struct error *err);
