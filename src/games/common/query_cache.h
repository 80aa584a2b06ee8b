/*
 * Answers browsers' queries from recent copies of the server's answers, with no session. The cache
 * is the first member of the route's state, so the functions of the first group fit `struct
 * protocol` as they are: a small game needs only a query_format and a route_open.
 */
#pragma once

#include "base/list.h"
#include "base/reader.h"
#include "base/saved.h"
#include "base/writer.h"
#include "games/common/reply_limit.h"
#include "games/context.h"

/* A younger copy is used without asking the server. */
#define CACHE_FRESH_NS (3 * NS_PER_S)
/* A younger copy stands in for an answer that the server fails to give. */
#define CACHE_STALE_NS (6 * NS_PER_S)
/* How long a question to the server counts as under way. */
#define CACHE_RETRY_NS NS_PER_S

enum {
    QUERY_KINDS_MAX = REPLY_BUCKETS,
    QUERY_TOKEN_MAX = 64,
    QUERY_PARTS_MAX = 64, /* Datagrams in one answer. */
    QUERY_ANSWER_MAX = 65507,
    QUERY_HELD_MAX = 2048,
    QUERY_BURST = 5,
    QUERY_SOURCES_MAX = 16384,
    /* For each kind, so that a flood of one leaves browsers their pings. */
    REPLY_BYTES_PER_S = 128 * 1024,
    REPLY_BYTES_BURST = 256 * 1024,
    CACHE_RTT_SAMPLES = 3,
};

struct query {
    unsigned kind;
    /* Whatever write_answer needs to know of the asker, such as what to echo. */
    uint8_t token[QUERY_TOKEN_MAX];
    size_t token_len;
};

/* One datagram of the server's answer. For an answer of one datagram, all but `kind` may stay 0. */
struct query_part {
    unsigned kind;
    uint32_t stamp;  /* As much of the question's as came back. Parts of one answer agree on it. */
    bool has_stamp;  /* All of it came back. */
    unsigned index;  /* Its place in the answer. Parts may arrive in any order. */
    unsigned items;  /* How many players, or pieces, it carries. */
    unsigned of_all; /* In part 0: how many items make the answer whole. */
};

struct query_format {
    /* The most that write_answer adds to a kept datagram. */
    size_t header_max;
    /* False if ctx->peer's datagram is no query. *query starts zeroed. */
    bool (*classify)(struct protocol_context *ctx, struct reader data, struct query *query);
    /* For the server. An echo of the stamp lets even a late answer be timed. */
    void (*write_question)(struct protocol_context *ctx, struct writer *w, unsigned kind,
                           uint32_t stamp);
    /* False if the server's datagram is no answer. Writes what is to be kept of it. */
    bool (*learn)(struct reader data, struct query_part *part, struct writer *kept);
    /* Once for each kept datagram, in order. Writing nothing leaves that one out. */
    void (*write_answer)(struct writer *w, const struct query *query, struct reader kept);

    /* May be NULL if a token is plain bytes. Saves or restores one. */
    void (*keep_token)(struct protocol_context *ctx, struct query *query, struct saved *saved);

    /* May be NULL. While either holds, a copy of any age stands in. */

    /* Whether the server is alive, but too busy to answer. */
    bool (*is_busy)(const struct protocol_context *ctx);
    /* Whether players need what a question would cost the server, so that few are sent. */
    bool (*yields)(const struct protocol_context *ctx);
};

struct cached_datagram {
    struct cached_datagram *next;
    unsigned index;
    size_t len;
    uint8_t data[];
};

struct held_query {
    struct list node;
    struct peer peer;
    struct query query;
    uint64_t came_ns;
    uint64_t due_ns;
};

struct cached_answer {
    struct cached_datagram *datagrams; /* NULL for none. */
    size_t size;                       /* The most that it comes to for an asker. */
    size_t items;
    size_t of_all;
    uint32_t stamp;
};

struct cache_entry {
    struct cached_answer copy;
    struct cached_answer arriving;
    uint64_t at_ns;
    struct bucket budget;
    uint64_t asked_ns;
    uint64_t unanswered; /* Questions since the last answer. */
    struct list waiting;
};

struct query_cache {
    const struct query_format *format;
    struct addr server; /* The one that the copies are of. */
    struct reply_limit limit;
    struct cache_entry entries[QUERY_KINDS_MAX];
    struct held_query *held;
    size_t held_used;
    struct list spare;
    struct list ready; /* Soonest first. */
    uint64_t review_ns;
    uint64_t rtt_ns[CACHE_RTT_SAMPLES];
    size_t rtt_count;
    uint32_t stamp_mask;
};

/* Makes the route's state, zeroed but for the cache. It is sizeof (struct query_cache) or more. */
bool query_cache_open(struct protocol_context *ctx, const struct query_format *format,
                      size_t state_size);
/* For route_close, route_changed, route_wake, answer and route_keep. */
void query_cache_close(struct protocol_context *ctx);
void query_cache_follow_server(struct protocol_context *ctx);
void query_cache_wake(struct protocol_context *ctx);
bool query_cache_answer(struct protocol_context *ctx, const uint8_t *data, size_t len);
void query_cache_keep(struct protocol_context *ctx, struct saved *saved);
/* For admit. Answers a query within query_cache_rule(), and lets all else in. */
enum drop query_cache_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                            const struct sanction *ban, enum trust *trust);

/* The rest is for a game with rules of its own. */

/* The usual limit on queries of this kind, whose cost is query_cache_answer_size(). */
struct reply_rule query_cache_rule(unsigned kind);
size_t query_cache_answer_size(const struct protocol_context *ctx, unsigned kind);
/*
 * Answers ctx->peer one round trip to the server from now, so that its ping is the one it would
 * play at. Returns DROP_ANSWERED, DROP_SERVER_DOWN if the server has been failing to answer, or
 * DROP_REPLY_LIMIT if too many queries wait.
 */
enum drop query_cache_hold(struct protocol_context *ctx, const struct query *query);
/* Answers at once, from a copy of any age. False if there is none. */
bool query_cache_send(struct protocol_context *ctx, const struct peer *to,
                      const struct query *query);
/* What is kept of the copy's nth datagram. False after the last. */
bool query_cache_datagram(const struct protocol_context *ctx, unsigned kind, size_t n,
                          struct reader *out);
/* Asks the server, unless a question is under way, it was asked too often, or the cache yields. */
void query_cache_fetch(struct protocol_context *ctx, unsigned kind);
/* Returns the kind of answer that the server's datagram completes, or QUERY_KINDS_MAX. */
unsigned query_cache_learn(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* Forgets the copies and the round trip. */
void query_cache_clear(struct protocol_context *ctx);
bool query_cache_is_fresh(const struct protocol_context *ctx, unsigned kind);
/* Whether there is a copy, and the format's hook of this name holds. */
bool query_cache_is_busy(const struct protocol_context *ctx, unsigned kind);
bool query_cache_yields(const struct protocol_context *ctx, unsigned kind);
