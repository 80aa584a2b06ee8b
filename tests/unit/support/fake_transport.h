/* A transport with no sockets. What it shares between routes is a struct fake_host. */
#pragma once

#include "engine/transport.h"

extern const struct transport fake_transport;
