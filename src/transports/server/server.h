/* The usual transport: a listener for each port, and behind it a socket for each session. */
#pragma once

#include "engine/transport.h"

/* What it shares between routes is a struct sources. */
extern const struct transport server_transport;
