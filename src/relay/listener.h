/* A socket on which a route hears from anyone. Its addressing opens and closes it. */
#pragma once

#include "relay/route.h"
#include "relay/udp.h"
#include "relay/worker.h"

struct listener {
    struct watch watch;
    struct udp_socket socket;
    struct route *route;
    uint32_t overflow;
};

/* The data is valid only during the call. */
typedef void listener_take(struct route *route, const struct peer *sender, const uint8_t *data,
                           size_t len);

/* Reads one batch, and returns whether it was a full one, so that more may be waiting. */
bool listener_read(struct listener *listener, listener_take *take);
/* Counts on the route what the kernel has dropped at this socket since the last call. */
void listener_count_overflow(struct listener *listener);
