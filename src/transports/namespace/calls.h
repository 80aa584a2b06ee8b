/* What midlane does about each trapped call. */
#pragma once

#include "transports/namespace/trap.h"
#include "transports/namespace/twin_sockets.h"

/*
 * False, with the call unanswered, for a bind to a port whose closed socket is still sending. That
 * is only if it `may_wait`.
 */
bool calls_serve(struct twin_sockets *sockets, const struct trapped_call *call, bool may_wait);
