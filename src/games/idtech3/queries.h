/* Decides which queries are answered. Answers are far larger than questions, which can be forged.
 */
#pragma once

#include "games/idtech3/heartbeat.h"

enum {
    QUERY_BURST = 5,
    QUERY_SOURCES_MAX = 16384,
    /* For each kind, so that a flood of getstatus leaves browsers their pings. */
    REPLY_BYTES_PER_S = 128 * 1024,
    REPLY_BYTES_BURST = 256 * 1024,
};

/* One for each public port: a browser that refreshes its list asks all of them at once. */
struct queries {
    struct query_cache cache;
    struct heartbeat heartbeat;
    struct limiter *sources;
    struct bucket reply_bytes[QUERY_KINDS];
};

/* Call queries_fini() even if it fails. */
bool queries_init(struct queries *queries, struct protocol_context *ctx);
void queries_fini(struct queries *queries);

/* A getinfo or getstatus from ctx->peer. DROP_NONE says to forward it, as `forward` asks. */
enum drop queries_take(struct queries *queries, struct protocol_context *ctx,
                       enum oob_command command, struct reader arguments, bool forward);
/* Answers a master's check that cannot be forwarded. False for anything else. */
bool queries_rescue(struct queries *queries, struct protocol_context *ctx, enum oob_command command,
                    struct reader arguments);
/* Whether the server's answer to a forwarded query may go on to ctx->peer. */
bool queries_pass_answer(struct queries *queries, struct protocol_context *ctx,
                         enum oob_command command, size_t len);
