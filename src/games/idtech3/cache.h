/*
 * Answers getinfo and getstatus from recent copies. A stock server answers one query a second from
 * one address, and without a source pool every browser and every joining player is that address.
 */
#pragma once

#include "base/limiter.h"
#include "base/list.h"
#include "games/context.h"
#include "games/idtech3/packet.h"

enum query_kind { QUERY_INFO, QUERY_STATUS, QUERY_KINDS };

/* A younger copy is used without asking the server. */
#define CACHE_FRESH_NS (3 * NS_PER_S)
/* A younger copy stands in for an answer that the server fails to give. */
#define CACHE_STALE_NS (6 * NS_PER_S)
/* How long a question to the server counts as under way. */
#define CACHE_RETRY_NS NS_PER_S
/* However many players join, the server is asked this often. */
#define CACHE_YIELD_NS (30 * NS_PER_S)

enum {
    /* Queries beyond this are dropped. */
    CACHE_HELD_MAX = 2048,
    CACHE_RTT_SAMPLES = 3,
};

struct cache_copy {
    uint8_t *text; /* The answer after its first line, less any challenge. NULL for none. */
    size_t len;
    size_t info_len;
    uint64_t at_ns;
    struct bucket budget;
    uint64_t asked_ns;
    uint64_t unanswered; /* Questions since the last answer. */
    struct list waiting;
};

struct query_cache {
    struct cache_copy copies[QUERY_KINDS];
    struct held_query *held;
    size_t held_used;
    struct list spare;
    struct list ready; /* Soonest first. */
    uint64_t review_ns;
    uint64_t rtt_ns[CACHE_RTT_SAMPLES];
    size_t rtt_count;
    uint32_t stamp_mask;
    uint64_t busy_until_ns;
    struct bucket allowance;  /* Follows the server's rate limit on our address. */
    uint64_t admits_until_ns; /* Until then, the server counts as answering joins. */
};

bool cache_init(struct query_cache *cache, uint64_t secret);
void cache_fini(struct query_cache *cache);
/* Forgets the copies and the round trip, as for another server. */
void cache_clear(struct query_cache *cache);

/*
 * Answers ctx->peer one round trip to the server from now, so that its ping is the one it would
 * play at. Returns DROP_ANSWERED, DROP_SERVER_DOWN if the server has been failing to answer, or
 * DROP_REPLY_LIMIT if too many queries wait.
 */
enum drop cache_query(struct query_cache *cache, struct protocol_context *ctx, enum query_kind kind,
                      const struct challenge *challenge);
/* Answers ctx->peer at once, from a copy of any age. False if there is none. */
bool cache_answer_now(const struct query_cache *cache, struct protocol_context *ctx,
                      enum query_kind kind, const struct challenge *challenge);
/* About how many bytes an answer takes. */
size_t cache_answer_size(const struct query_cache *cache, enum query_kind kind);
bool cache_is_fresh(const struct query_cache *cache, enum query_kind kind, uint64_t now_ns);

/*
 * The server has handed out a challenge. Challenges and queries draw on one allowance there, so a
 * flood of getchallenge starves our questions. While it goes on the server counts as busy, not
 * dead, and a copy of any age stands in.
 */
void cache_note_challenge(struct query_cache *cache, uint64_t now_ns);
bool cache_covers_busy_server(const struct query_cache *cache, enum query_kind kind,
                              uint64_t now_ns);

/*
 * Without a source pool, joins and our questions draw on the server's limit for one address. These
 * two report each step of a join that goes to the server, and each answer to one.
 */
void cache_note_join_step(struct query_cache *cache, const struct protocol_context *ctx);
void cache_note_join_answer(struct query_cache *cache, uint64_t now_ns);
/* Whether a question would leave too little for a join. The copy then stands in. */
bool cache_yields(const struct query_cache *cache, enum query_kind kind, uint64_t now_ns);

/* Asks the server, unless a question is under way, it was asked too often, or the cache yields. */
void cache_fetch(struct query_cache *cache, struct protocol_context *ctx, enum query_kind kind);
/* Takes a datagram from the server. Returns what it answered, or QUERY_KINDS for nothing. */
enum query_kind cache_learn(struct query_cache *cache, struct protocol_context *ctx,
                            const uint8_t *data, size_t len);

uint64_t cache_deadline(const struct query_cache *cache);
void cache_wake(struct query_cache *cache, struct protocol_context *ctx);
