/* The life of one connection, on the bus thread. */
#pragma once

#include "store/nats/bus.h"

/* Connects and serves. Returns true when the bus is stopping, or false when something fails. */
bool exchange_run(struct bus *bus, struct error *err);
