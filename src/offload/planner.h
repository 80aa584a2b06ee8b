/* The control thread's share of offloading: it asks the kernel for routes, which may block. */
#pragma once

#include "relay/route.h"

struct offload;

/* Loads the kernel program, before any route runs. The error names what is missing. */
struct offload *offload_new(struct relay *relay, struct error *err);
/* Once the relay has stopped. */
void offload_free(struct offload *offload, struct relay *relay);
/* Call it a few times a second: it hands sessions over, and renews the leases of those that are. */
void offload_tend_routes(struct offload *offload, struct relay *relay);
/* Why none of the route's sessions can be handed over, or NULL. */
const char *offload_route_obstacle(struct route *route);
