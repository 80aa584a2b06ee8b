/*
 * getinfo and getstatus, for the query cache. A stock server answers one query a second from one
 * address, and without a source pool every browser and every joining player is that address.
 */
#pragma once

#include "games/common/query_cache.h"
#include "games/idtech3/packet.h"

enum { QUERY_INFO, QUERY_STATUS };

/* What we know of the server's rate limit, on which joins and our questions both draw. */
struct idtech3_load {
    struct bucket allowance;  /* Follows the limit on our address. */
    uint64_t admits_until_ns; /* Until then, the server counts as answering joins. */
    uint64_t busy_until_ns;
};

extern const struct query_format idtech3_query_format;

void idtech3_write_question(struct writer *w, unsigned kind, uint32_t stamp);

/* A step of a join goes to the server. */
void idtech3_note_join_step(const struct protocol_context *ctx);
/*
 * The server has answered one. A flood of getchallenge starves our questions, so while it hands out
 * challenges it counts as busy, not dead.
 */
void idtech3_note_join_answer(const struct protocol_context *ctx, enum oob_command command);

/* These apply the cache's usual limits, with exceptions for the masters. */

/* A getinfo or getstatus from ctx->peer. DROP_NONE says to forward it, as `forward` asks. */
enum drop queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len, bool forward);
/* Answers a master's check that cannot be forwarded. False for anything else. */
bool queries_rescue(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* Whether the server's answer to a forwarded query may go on to ctx->peer. */
bool queries_pass_answer(struct protocol_context *ctx, enum oob_command command, size_t len);
