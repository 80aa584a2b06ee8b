/* The transport of relay_rehearse(). What it shares between routes is the relay. */
#pragma once

#include "engine/transport.h"

extern const struct transport rehearsal_transport;
