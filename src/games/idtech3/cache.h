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
