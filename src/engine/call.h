/* One call into a protocol: the context that it gets, and what it has asked for through it. */
#pragma once

#include "engine/path.h"
#include "games/context.h"

struct call {
    struct protocol_context ctx;
    struct route *route;
    struct session *session;
    struct tap_datagram *judged; /* The datagram in hand, until the protocol replaces it. */
    const char *end_reason;
};

/* `peer` is the newcomer, or NULL. */
struct call call_for_route(struct route *route, const struct peer *peer);
struct call call_for_session(struct session *session);
/* Acts on new deadlines, a new standing, or an end. The session may be gone afterwards. */
void call_finish(struct call *call);
