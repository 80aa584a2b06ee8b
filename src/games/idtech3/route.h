/* What the protocol keeps for one public port, shared between its route and session halves. */
#pragma once

#include "games/idtech3/flood.h"
#include "games/idtech3/heartbeat.h"
#include "games/idtech3/qports.h"
#include "games/idtech3/settings.h"
#include "games/idtech3/strays.h"
#include "games/protocol.h"

struct idtech3_route {
    struct query_cache cache; /* First, as query_cache.h asks. */
    struct idtech3_load load;
    uint64_t unanswered_before_probe;
    struct heartbeat heartbeat;
    struct qports qports;
    struct flood_guard flood_guard;
    struct strays strays;
    struct reply_limit notices;
    struct bucket decodes;
    struct bucket connect_lines;
};

static inline struct idtech3_route *idtech3_route_of(const struct protocol_context *ctx)
{
    return ctx->route->state;
}

/* DROP_NONE if this kind of datagram may go from ctx->peer to the server. */
enum drop idtech3_filter(const struct protocol_context *ctx, enum oob_command command, size_t len);
void idtech3_log_packet(struct protocol_context *ctx, enum direction direction,
                        enum oob_command command, size_t len, enum drop fate);
struct qport_slot_key idtech3_qport_slot_key(const struct protocol_context *ctx, uint16_t qport);
