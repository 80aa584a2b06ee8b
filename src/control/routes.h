/* Starting, adding, removing and reloading routes. For the control thread. */
#pragma once

#include "control/control.h"

#define CONTROL_WAIT_HINT "--wait-for-network would wait for it"

/* Starts the config's routes, waiting for their servers' names. */
bool control_start(struct control *control, struct error *err);

/* The calls below end in `done` exactly once, perhaps before they return. */

typedef void change_done(void *arg, const struct change_result *result);

/*
 * Starts a route that a reload leaves alone, taking its own reference to the spec. With `replace`,
 * it follows the route of that name, which keeps its sessions if it keeps its port. On failure
 * nothing has changed. It waits only for a host name: with an address, `done` runs at once.
 */
void control_put_route(struct control *control, struct route_spec *spec, bool replace,
                       change_done *done, void *arg);
/* Adds a route that has just failed with `is_early` as one that waits. `done` runs at once. */
void control_put_waiting_route(struct control *control, struct route_spec *spec,
                               const struct change_result *failure, change_done *done, void *arg);
/* Tries to start each route that waits for the network. */
void control_retry_routes(struct control *control);
void control_remove_route(struct control *control, struct route *route);
bool control_route_is_configured(const struct control *control, const struct route *route);
/* Reads the config again and applies the difference, whole or not at all. `done` may be NULL. */
void control_reload(struct control *control, change_done *done, void *arg);
/* The keys whose reloaded value is not in force until a restart, then NULL. Start *row at 0. */
const char *control_next_restart_key(const struct control *control, size_t *row);
