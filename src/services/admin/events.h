/* /v1/events: what happens, as server-sent events. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_stream_events;

/* events_close() is due even after a failure. It ends every stream. */
bool events_open(struct admin *admin, struct error *err);
void events_close(struct admin *admin);

/* For the admin's watcher. */
void events_on_relay(struct watcher *watcher, const struct relay_event *event);
void events_on_sanction(struct watcher *watcher, const struct sanction *sanction,
                        enum sanction_change change);
void events_on_route(struct admin *admin, struct route *route, enum route_change change);
