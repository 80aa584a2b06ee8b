/* /v1/events: what happens, as server-sent events. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_stream_events;

/* Starts watching the relay, which keeps the admin's notes on routes too. */
void events_open(struct admin *admin);
/* Ends every stream. */
void events_close(struct admin *admin);
