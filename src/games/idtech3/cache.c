#include "games/idtech3/cache.h"

#include "games/idtech3/infostring.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A master waits 2 s for its answer, so a stalled server must not make the hold longer. */
#define HOLD_MAX_NS NS_PER_S
#define WAIT_MAX_NS (2500 * NS_PER_MS)
#define REVIEW_NS (100 * NS_PER_MS)
/* Beyond twice the round trip, before an older copy stands in. */
#define PATIENCE_NS (200 * NS_PER_MS)
/* A joining client repeats its step every 3 s, so a server that is up answers one in this time. */
#define JOIN_ANSWER_NS (5 * NS_PER_S)

/* On ET: Legacy with sv_protect 1: getchallenge, getinfo and connect. */
enum { JOIN_TOKENS = 3 };
enum { STAMP_DIGITS = 8, TYPICAL_ANSWER = 1024, ANSWER_HEADER_MAX = 32 + CHALLENGE_MAX };

static const char challenge_pair[] = "\\challenge\\";

/* What ioquake3 and a protected ET: Legacy answer from one address. */
static const struct rate server_rate = { 10, NS_PER_S };
/* For each kind, so that both together stay under the server's one a second. */
static const struct rate fetch_rate = { 3, 2500 * NS_PER_MS };

static const struct {
    enum oob_command question;
    enum oob_command answer;
} commands[QUERY_KINDS] = {
    [QUERY_INFO] = { OOB_GETINFO, OOB_INFO_RESPONSE },
    [QUERY_STATUS] = { OOB_GETSTATUS, OOB_STATUS_RESPONSE },
};

struct held_query {
    struct list node;
    struct peer peer;
    enum query_kind kind;
    uint64_t came_ns;
    uint64_t due_ns;
    struct challenge challenge;
};

static struct held_query *held_of(struct list *node)
{
    return node ? CONTAINER_OF(node, struct held_query, node) : NULL;
}

bool cache_init(struct query_cache *cache, uint64_t secret)
{
    *cache = (struct query_cache){ .review_ns = NEVER, .stamp_mask = (uint32_t)secret };
    list_init(&cache->spare);
    list_init(&cache->ready);
    for (size_t kind = 0; kind < QUERY_KINDS; kind++)
        list_init(&cache->copies[kind].waiting);
    cache->held = calloc(CACHE_HELD_MAX, sizeof *cache->held);
    return cache->held != NULL;
}

void cache_clear(struct query_cache *cache)
{
    for (size_t kind = 0; kind < QUERY_KINDS; kind++) {
        free(cache->copies[kind].text);
        cache->copies[kind].text = NULL;
    }
    cache->rtt_count = 0;
}

void cache_fini(struct query_cache *cache)
{
    cache_clear(cache);
    free(cache->held);
}

/* The least of the last few, since a server that is loading a map answers late. */
static uint64_t round_trip_ns(const struct query_cache *cache)
{
    uint64_t least = cache->rtt_count ? HOLD_MAX_NS : 0;

    for (size_t i = 0; i < MIN(cache->rtt_count, CACHE_RTT_SAMPLES); i++)
        least = MIN(least, cache->rtt_ns[i]);
    return least;
}

static bool younger(const struct cache_copy *copy, uint64_t age_ns, uint64_t now_ns)
{
    return copy->text && now_ns - copy->at_ns < age_ns;
}

bool cache_is_fresh(const struct query_cache *cache, enum query_kind kind, uint64_t now_ns)
{
    return younger(&cache->copies[kind], CACHE_FRESH_NS, now_ns);
}

void cache_note_challenge(struct query_cache *cache, uint64_t now_ns)
{
    cache->busy_until_ns = now_ns + CACHE_FRESH_NS;
}

bool cache_covers_busy_server(const struct query_cache *cache, enum query_kind kind,
                              uint64_t now_ns)
{
    return cache->copies[kind].text && now_ns < cache->busy_until_ns;
}

void cache_note_join_step(struct query_cache *cache, const struct protocol_context *ctx)
{
    if (!ctx->route->pooled)
        bucket_take(&cache->allowance, server_rate, 1, ctx->now_ns);
}

void cache_note_join_answer(struct query_cache *cache, uint64_t now_ns)
{
    cache->admits_until_ns = now_ns + JOIN_ANSWER_NS;
}

bool cache_yields(const struct query_cache *cache, enum query_kind kind, uint64_t now_ns)
{
    const struct cache_copy *copy = &cache->copies[kind];
    struct bucket trial = cache->allowance;

    return copy->text && now_ns < cache->admits_until_ns &&
           now_ns - copy->asked_ns < CACHE_YIELD_NS &&
           !bucket_take(&trial, server_rate, 1 + JOIN_TOKENS, now_ns);
}

static bool stands_in(const struct query_cache *cache, enum query_kind kind, uint64_t now_ns)
{
    const struct cache_copy *copy = &cache->copies[kind];
    bool hopeful =
        copy->unanswered == 1 && now_ns - copy->asked_ns < 2 * round_trip_ns(cache) + PATIENCE_NS;

    return !hopeful &&
           (younger(copy, CACHE_STALE_NS, now_ns) ||
            cache_covers_busy_server(cache, kind, now_ns) || cache_yields(cache, kind, now_ns));
}

size_t cache_answer_size(const struct query_cache *cache, enum query_kind kind)
{
    const struct cache_copy *copy = &cache->copies[kind];

    return ANSWER_HEADER_MAX + (copy->text ? copy->len : TYPICAL_ANSWER);
}

static bool send_answer(const struct query_cache *cache, struct protocol_context *ctx,
                        const struct peer *to, enum query_kind kind,
                        const struct challenge *challenge)
{
    const struct cache_copy *copy = &cache->copies[kind];
    size_t echo_len = strlen(challenge_pair) + strlen(challenge->text);
    uint8_t answer[ANSWER_HEADER_MAX + OOB_MAX];
    struct writer w = writer_of(answer, sizeof answer);

    if (!copy->text)
        return false;
    writer_printf(&w, OOB_MARKER "%s\n", oob_name(commands[kind].answer));
    /* Clients overflow on a longer infostring, so the server too would leave the echo out. */
    if (challenge->text[0] && copy->info_len + echo_len <= INFOSTRING_MAX)
        writer_printf(&w, "%s%s", challenge_pair, challenge->text);
    writer_bytes(&w, copy->text, copy->len);
    protocol_send_public(ctx, to, answer, w.len);
    return true;
}

bool cache_answer_now(const struct query_cache *cache, struct protocol_context *ctx,
                      enum query_kind kind, const struct challenge *challenge)
{
    return send_answer(cache, ctx, ctx->peer, kind, challenge);
}

/* A question's challenge is the time it was sent, so that even a late answer can be timed. */
static uint32_t stamp_of(uint64_t ns)
{
    return (uint32_t)(ns / NS_PER_US);
}

void cache_fetch(struct query_cache *cache, struct protocol_context *ctx, enum query_kind kind)
{
    struct cache_copy *copy = &cache->copies[kind];
    uint8_t question[32];
    struct writer w = writer_of(question, sizeof question);

    if ((copy->unanswered && ctx->now_ns - copy->asked_ns < CACHE_RETRY_NS) ||
        cache_yields(cache, kind, ctx->now_ns) ||
        !bucket_take(&copy->budget, fetch_rate, 1, ctx->now_ns))
        return;
    bucket_take(&cache->allowance, server_rate, 1, ctx->now_ns);
    copy->asked_ns = ctx->now_ns;
    copy->unanswered++;
    writer_printf(&w, OOB_MARKER "%s %0*" PRIx32, oob_name(commands[kind].question), STAMP_DIGITS,
                  stamp_of(ctx->now_ns) ^ cache->stamp_mask);
    protocol_ask_server(ctx, question, w.len);
}

static void make_ready(struct query_cache *cache, struct held_query *query)
{
    struct list *before = &cache->ready;

    query->due_ns = query->came_ns + round_trip_ns(cache);
    list_remove(&query->node);
    while (before->prev != &cache->ready && held_of(before->prev)->due_ns > query->due_ns)
        before = before->prev;
    list_append(before, &query->node);
}

static void let_go(struct query_cache *cache, struct held_query *query)
{
    list_remove(&query->node);
    list_append(&cache->spare, &query->node);
}

enum drop cache_query(struct query_cache *cache, struct protocol_context *ctx, enum query_kind kind,
                      const struct challenge *challenge)
{
    struct cache_copy *copy = &cache->copies[kind];
    struct held_query *query = held_of(list_first(&cache->spare));
    bool fresh = cache_is_fresh(cache, kind, ctx->now_ns);

    if (query)
        list_remove(&query->node);
    else if (cache->held_used < CACHE_HELD_MAX)
        query = &cache->held[cache->held_used++];
    else
        return DROP_REPLY_LIMIT;
    *query = (struct held_query){
        .peer = *ctx->peer, .kind = kind, .came_ns = ctx->now_ns, .challenge = *challenge
    };
    if (!fresh)
        cache_fetch(cache, ctx, kind);
    if (fresh || stands_in(cache, kind, ctx->now_ns)) {
        make_ready(cache, query);
        return DROP_ANSWERED;
    }
    list_append(&copy->waiting, &query->node);
    cache->review_ns = MIN(cache->review_ns, ctx->now_ns + REVIEW_NS);
    return copy->unanswered > 1 ? DROP_SERVER_DOWN : DROP_ANSWERED;
}

/* NEVER if this answers no recent question of ours. */
static uint64_t time_answer(const struct query_cache *cache, const struct cache_copy *copy,
                            const struct query_answer *answer, uint64_t now_ns)
{
    char digits[STAMP_DIGITS + 1] = "";
    struct reader echo;
    const uint8_t *bytes;
    uint32_t sent;
    uint64_t took_ns;

    if (!info_find(answer->info, "challenge", &echo))
        return copy->unanswered ? now_ns - copy->asked_ns : NEVER;
    if (reader_rest(&echo, &bytes) != STAMP_DIGITS)
        return NEVER;
    memcpy(digits, bytes, STAMP_DIGITS);
    sent = (uint32_t)strtoul(digits, NULL, 16) ^ cache->stamp_mask;
    took_ns = (uint32_t)(stamp_of(now_ns) - sent) * NS_PER_US;
    return took_ns < CACHE_STALE_NS ? took_ns : NEVER;
}

static void write_rest(struct writer *w, struct reader r)
{
    const uint8_t *bytes;
    size_t len = reader_rest(&r, &bytes);

    writer_bytes(w, bytes, len);
}

static bool keep(struct cache_copy *copy, struct query_answer answer, size_t len)
{
    uint8_t *text = malloc(len);
    struct writer w = writer_of(text, len);
    struct reader key;
    struct reader value;

    if (!text)
        return false;
    while (info_next(&answer.info, &key, &value)) {
        if (info_key_is(key, "challenge"))
            continue;
        writer_u8(&w, '\\');
        write_rest(&w, key);
        writer_u8(&w, '\\');
        write_rest(&w, value);
    }
    copy->info_len = w.len;
    write_rest(&w, answer.players);
    free(copy->text);
    copy->text = text;
    copy->len = w.len;
    return true;
}

enum query_kind cache_learn(struct query_cache *cache, struct protocol_context *ctx,
                            const uint8_t *data, size_t len)
{
    struct query_answer answer;
    struct cache_copy *copy;
    enum query_kind kind;
    uint64_t took_ns;

    if (len > OOB_MAX || !query_answer_parse(data, len, &answer))
        return QUERY_KINDS;
    kind = answer.command == OOB_INFO_RESPONSE ? QUERY_INFO : QUERY_STATUS;
    copy = &cache->copies[kind];
    took_ns = time_answer(cache, copy, &answer, ctx->now_ns);
    if (took_ns == NEVER || !keep(copy, answer, len))
        return QUERY_KINDS;
    copy->at_ns = ctx->now_ns;
    copy->unanswered = 0;
    cache->rtt_ns[cache->rtt_count++ % CACHE_RTT_SAMPLES] = took_ns;
    LIST_EACH (node, &copy->waiting)
        make_ready(cache, held_of(node));
    return kind;
}

static void review_waiting(struct query_cache *cache, struct protocol_context *ctx)
{
    cache->review_ns = NEVER;
    for (enum query_kind kind = 0; kind < QUERY_KINDS; kind++) {
        struct cache_copy *copy = &cache->copies[kind];

        LIST_EACH (node, &copy->waiting) {
            if (stands_in(cache, kind, ctx->now_ns))
                make_ready(cache, held_of(node));
            else if (ctx->now_ns - held_of(node)->came_ns >= WAIT_MAX_NS)
                let_go(cache, held_of(node));
        }
        if (!list_empty(&copy->waiting)) {
            cache_fetch(cache, ctx, kind);
            cache->review_ns = ctx->now_ns + REVIEW_NS;
        }
    }
}

uint64_t cache_deadline(const struct query_cache *cache)
{
    const struct held_query *next = held_of(list_first(&cache->ready));

    return MIN(next ? next->due_ns : NEVER, cache->review_ns);
}

void cache_wake(struct query_cache *cache, struct protocol_context *ctx)
{
    struct held_query *query;

    if (ctx->now_ns >= cache->review_ns)
        review_waiting(cache, ctx);
    while ((query = held_of(list_first(&cache->ready))) && query->due_ns <= ctx->now_ns) {
        send_answer(cache, ctx, &query->peer, query->kind, &query->challenge);
        let_go(cache, query);
    }
}
