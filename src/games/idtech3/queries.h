/* Which queries are answered: the cache's usual limits, with exceptions for the masters. */
#pragma once

#include "games/idtech3/route.h"

/* A getinfo or getstatus from ctx->peer. DROP_NONE says to forward it, as `forward` asks. */
enum drop queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len, bool forward);
/* Answers a master's check that cannot be forwarded. False for anything else. */
bool queries_rescue(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* Whether the server's answer to a forwarded query may go on to ctx->peer. */
bool queries_pass_answer(struct protocol_context *ctx, enum oob_command command, size_t len);
