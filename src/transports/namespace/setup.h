/* Making and closing what `midlane run` shares with its route. */
#pragma once

#include "transports/namespace/namespace.h"

/* Call it while there is one thread. The error says what would allow it. */
bool namespace_open(struct namespace_shared *shared, struct error *err);
void namespace_close(struct namespace_shared *shared);
