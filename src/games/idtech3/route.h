/* What the protocol keeps for one public port, shared between its route and session halves. */
#pragma once

#include "games/idtech3/flood.h"
#include "games/idtech3/qports.h"
#include "games/idtech3/queries.h"
#include "games/protocol.h"

struct idtech3_route {
    struct queries queries;
    struct qports qports;
    struct flood_guard flood_guard;
    struct addr server; /* The one that the cache is of. */
    struct limiter *notice_sources;
    struct bucket notices;
    struct bucket decodes;
    struct bucket connect_lines;
};

/* Call it at the end of every call that may have given the cache or the listing work. */
void idtech3_reschedule(struct protocol_context *ctx);

/* DROP_NONE if this kind of datagram may go from ctx->peer to the server. */
enum drop idtech3_filter(const struct protocol_context *ctx, enum oob_command command, size_t len);
void idtech3_log_packet(struct protocol_context *ctx, enum direction direction,
                        enum oob_command command, size_t len, enum drop fate);
struct qport_slot_key idtech3_qport_slot_key(const struct protocol_context *ctx, uint16_t qport);
