/* The names that running routes depend on: their servers', and those their protocols ask for. */
#pragma once

#include "control/core.h"

void dns_refresh_servers(struct control *control);
void dns_serve(struct control *control, const struct relay_request *request);
void dns_forget(struct control *control);
