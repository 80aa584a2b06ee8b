#include "games/common/query_cache.h"

#include <stdlib.h>
#include <string.h>

/* A master waits 2 s for its answer, so a stalled server must not make the hold longer. */
#define HOLD_MAX_NS NS_PER_S
#define WAIT_MAX_NS (2500 * NS_PER_MS)
#define REVIEW_NS (100 * NS_PER_MS)
/* Beyond twice the round trip, before an older copy stands in. */
#define GRACE_NS (200 * NS_PER_MS)
/* However much the cache yields, the server is asked this often. */
#define YIELD_MAX_NS (30 * NS_PER_S)

enum { TYPICAL_ANSWER = 1024, QUESTION_MAX = 1400 };

/* For each kind, so that two together stay under the one a second that some servers allow. */
static const struct rate fetch_rate = { 3, 2500 * NS_PER_MS };

static struct query_cache *cache_of(const struct protocol_context *ctx)
{
    return ctx->route->state;
}

static struct held_query *held_of(struct list *node)
{
    return node ? CONTAINER_OF(node, struct held_query, node) : NULL;
}

bool query_cache_open(struct protocol_context *ctx, const struct query_format *format,
                      size_t state_size)
{
    struct query_cache *cache = calloc(1, state_size);

    if (!cache || !(cache->held = calloc(QUERY_HELD_MAX, sizeof *cache->held))) {
        free(cache);
        return false;
    }
    cache->format = format;
    cache->server = ctx->route->server;
    cache->review_ns = NEVER;
    cache->stamp_mask = (uint32_t)protocol_random(ctx);
    list_init(&cache->spare);
    list_init(&cache->ready);
    for (size_t kind = 0; kind < QUERY_KINDS_MAX; kind++)
        list_init(&cache->entries[kind].waiting);
    ctx->route->state = cache;
    return true;
}

static void forget(struct cached_answer *answer)
{
    for (struct cached_datagram *next; answer->datagrams; answer->datagrams = next) {
        next = answer->datagrams->next;
        free(answer->datagrams);
    }
    *answer = (struct cached_answer){ 0 };
}

void query_cache_clear(struct protocol_context *ctx)
{
    struct query_cache *cache = cache_of(ctx);

    for (size_t kind = 0; kind < QUERY_KINDS_MAX; kind++) {
        forget(&cache->entries[kind].copy);
        forget(&cache->entries[kind].arriving);
    }
    cache->rtt_count = 0;
}

void query_cache_follow_server(struct protocol_context *ctx)
{
    if (!addr_equal(&cache_of(ctx)->server, &ctx->route->server))
        query_cache_clear(ctx);
    cache_of(ctx)->server = ctx->route->server;
}

void query_cache_close(struct protocol_context *ctx)
{
    struct query_cache *cache = cache_of(ctx);

    if (!cache)
        return;
    query_cache_clear(ctx);
    reply_limit_fini(&cache->limit);
    free(cache->held);
    free(cache);
    ctx->route->state = NULL;
}

/* The least of the last few, since a server that is loading a map answers late. */
static uint64_t round_trip_ns(const struct query_cache *cache)
{
    uint64_t least = cache->rtt_count ? HOLD_MAX_NS : 0;

    for (size_t i = 0; i < MIN(cache->rtt_count, CACHE_RTT_SAMPLES); i++)
        least = MIN(least, cache->rtt_ns[i]);
    return least;
}

static bool younger(const struct cache_entry *entry, uint64_t age_ns, uint64_t now_ns)
{
    return entry->copy.datagrams && now_ns - entry->at_ns < age_ns;
}

bool query_cache_is_fresh(const struct protocol_context *ctx, unsigned kind)
{
    return younger(&cache_of(ctx)->entries[kind], CACHE_FRESH_NS, ctx->now_ns);
}

bool query_cache_is_busy(const struct protocol_context *ctx, unsigned kind)
{
    const struct query_cache *cache = cache_of(ctx);

    return cache->entries[kind].copy.datagrams && cache->format->is_busy &&
           cache->format->is_busy(ctx);
}

bool query_cache_yields(const struct protocol_context *ctx, unsigned kind)
{
    const struct query_cache *cache = cache_of(ctx);
    const struct cache_entry *entry = &cache->entries[kind];

    return entry->copy.datagrams && ctx->now_ns - entry->asked_ns < YIELD_MAX_NS &&
           cache->format->yields && cache->format->yields(ctx);
}

static bool stands_in(const struct protocol_context *ctx, unsigned kind)
{
    const struct cache_entry *entry = &cache_of(ctx)->entries[kind];
    bool hopeful = entry->unanswered == 1 &&
                   ctx->now_ns - entry->asked_ns < 2 * round_trip_ns(cache_of(ctx)) + GRACE_NS;

    return !hopeful && (younger(entry, CACHE_STALE_NS, ctx->now_ns) ||
                        query_cache_is_busy(ctx, kind) || query_cache_yields(ctx, kind));
}

bool query_cache_send(struct protocol_context *ctx, const struct peer *to,
                      const struct query *query)
{
    const struct query_cache *cache = cache_of(ctx);
    const struct cached_datagram *first = cache->entries[query->kind].copy.datagrams;
    uint8_t answer[QUERY_ANSWER_MAX];

    for (const struct cached_datagram *kept = first; kept; kept = kept->next) {
        struct writer w = writer_of(answer, sizeof answer);

        cache->format->write_answer(&w, query, reader_of(kept->data, kept->len));
        if (w.len && !w.full)
            protocol_send_public(ctx, to, answer, w.len);
    }
    return first != NULL;
}

bool query_cache_datagram(const struct protocol_context *ctx, unsigned kind, size_t n,
                          struct reader *out)
{
    const struct cached_datagram *kept = cache_of(ctx)->entries[kind].copy.datagrams;

    for (; kept && n > 0; n--)
        kept = kept->next;
    if (kept)
        *out = reader_of(kept->data, kept->len);
    return kept != NULL;
}

/* A question's stamp is the time at which it was sent. */
static uint32_t stamp_of(uint64_t ns)
{
    return (uint32_t)(ns / NS_PER_US);
}

void query_cache_fetch(struct protocol_context *ctx, unsigned kind)
{
    struct query_cache *cache = cache_of(ctx);
    struct cache_entry *entry = &cache->entries[kind];
    uint8_t question[QUESTION_MAX];
    struct writer w = writer_of(question, sizeof question);

    if ((entry->unanswered && ctx->now_ns - entry->asked_ns < CACHE_RETRY_NS) ||
        query_cache_yields(ctx, kind) || !bucket_take(&entry->budget, fetch_rate, 1, ctx->now_ns))
        return;
    entry->asked_ns = ctx->now_ns;
    entry->unanswered++;
    forget(&entry->arriving);
    cache->format->write_question(ctx, &w, kind, stamp_of(ctx->now_ns) ^ cache->stamp_mask);
    protocol_ask_server(ctx, question, w.len);
}

static void make_ready(struct protocol_context *ctx, struct held_query *held)
{
    struct query_cache *cache = cache_of(ctx);
    struct list *before = &cache->ready;

    held->due_ns = held->came_ns + round_trip_ns(cache);
    list_remove(&held->node);
    while (before->prev != &cache->ready && held_of(before->prev)->due_ns > held->due_ns)
        before = before->prev;
    list_append(before, &held->node);
    protocol_wake_route_by(ctx, held->due_ns);
}

static void let_go(struct query_cache *cache, struct held_query *held)
{
    list_remove(&held->node);
    list_append(&cache->spare, &held->node);
}

enum drop query_cache_hold(struct protocol_context *ctx, const struct query *query)
{
    struct query_cache *cache = cache_of(ctx);
    struct cache_entry *entry = &cache->entries[query->kind];
    struct held_query *held = held_of(list_first(&cache->spare));
    bool fresh = query_cache_is_fresh(ctx, query->kind);

    if (held)
        list_remove(&held->node);
    else if (cache->held_used < QUERY_HELD_MAX)
        held = &cache->held[cache->held_used++];
    else
        return DROP_REPLY_LIMIT;
    *held = (struct held_query){ .peer = *ctx->peer, .query = *query, .came_ns = ctx->now_ns };
    if (!fresh)
        query_cache_fetch(ctx, query->kind);
    if (fresh || stands_in(ctx, query->kind)) {
        make_ready(ctx, held);
        return DROP_ANSWERED;
    }
    list_append(&entry->waiting, &held->node);
    cache->review_ns = MIN(cache->review_ns, ctx->now_ns + REVIEW_NS);
    protocol_wake_route_by(ctx, cache->review_ns);
    return entry->unanswered > 1 ? DROP_SERVER_DOWN : DROP_ANSWERED;
}

struct reply_rule query_cache_rule(unsigned kind)
{
    return (struct reply_rule){ .per_source = { QUERY_BURST, NS_PER_S },
                                .max_sources = QUERY_SOURCES_MAX,
                                .total = { REPLY_BYTES_BURST, NS_PER_S / REPLY_BYTES_PER_S },
                                .total_bucket = kind };
}

size_t query_cache_answer_size(const struct protocol_context *ctx, unsigned kind)
{
    const struct cached_answer *copy = &cache_of(ctx)->entries[kind].copy;

    return copy->datagrams ? copy->size : cache_of(ctx)->format->header_max + TYPICAL_ANSWER;
}

enum drop query_cache_admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                            const struct sanction *ban, enum trust *trust)
{
    struct query_cache *cache = cache_of(ctx);
    struct query query = { 0 };
    struct reply_rule rule;

    (void)trust;
    if (ban || !cache->format->classify(ctx, reader_of(data, len), &query))
        return DROP_NONE;
    rule = query_cache_rule(query.kind);
    if (!reply_limit_take_source(&cache->limit, &rule, &ctx->peer->addr.ip, ctx->now_ns))
        return DROP_QUERY_LIMIT;
    if (!reply_limit_take_total(&cache->limit, &rule, query_cache_answer_size(ctx, query.kind),
                                ctx->now_ns))
        return DROP_REPLY_LIMIT;
    return query_cache_hold(ctx, &query);
}

/* NEVER if this answers no recent question of ours. */
static uint64_t time_answer(const struct query_cache *cache, const struct query_part *part,
                            uint64_t now_ns)
{
    const struct cache_entry *entry = &cache->entries[part->kind];
    uint64_t took_ns = (uint32_t)(stamp_of(now_ns) - (part->stamp ^ cache->stamp_mask)) * NS_PER_US;

    if (!part->has_stamp)
        return entry->unanswered ? now_ns - entry->asked_ns : NEVER;
    return took_ns < CACHE_STALE_NS ? took_ns : NEVER;
}

/* Returns whether the answer is whole now. */
static bool add_part(struct cached_answer *answer, const struct query_part *part,
                     const struct writer *kept, size_t header_max)
{
    struct cached_datagram **place = &answer->datagrams;
    struct cached_datagram *added;

    if (answer->stamp != part->stamp)
        forget(answer);
    while (*place && (*place)->index < part->index)
        place = &(*place)->next;
    if ((*place && (*place)->index == part->index) || !(added = malloc(sizeof *added + kept->len)))
        return false;
    *added = (struct cached_datagram){ .next = *place, .index = part->index, .len = kept->len };
    memcpy(added->data, kept->data, kept->len);
    *place = added;
    answer->stamp = part->stamp;
    answer->size += header_max + kept->len;
    answer->items += part->items;
    if (part->index == 0)
        answer->of_all = part->of_all;
    return answer->datagrams->index == 0 && answer->items >= answer->of_all;
}

unsigned query_cache_learn(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct query_cache *cache = cache_of(ctx);
    uint8_t buffer[QUERY_ANSWER_MAX];
    struct writer kept = writer_of(buffer, sizeof buffer);
    struct query_part part = { 0 };
    struct cache_entry *entry;
    uint64_t took_ns;

    if (!cache->format->learn(reader_of(data, len), &part, &kept) || kept.full ||
        part.index >= QUERY_PARTS_MAX)
        return QUERY_KINDS_MAX;
    entry = &cache->entries[part.kind];
    took_ns = time_answer(cache, &part, ctx->now_ns);
    if (took_ns == NEVER || !add_part(&entry->arriving, &part, &kept, cache->format->header_max))
        return QUERY_KINDS_MAX;
    forget(&entry->copy);
    entry->copy = entry->arriving;
    entry->arriving = (struct cached_answer){ 0 };
    entry->at_ns = ctx->now_ns;
    entry->unanswered = 0;
    cache->rtt_ns[cache->rtt_count++ % CACHE_RTT_SAMPLES] = took_ns;
    LIST_EACH (node, &entry->waiting)
        make_ready(ctx, held_of(node));
    return part.kind;
}

bool query_cache_answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    return query_cache_learn(ctx, data, len) != QUERY_KINDS_MAX;
}

static void review_waiting(struct query_cache *cache, struct protocol_context *ctx)
{
    cache->review_ns = NEVER;
    for (unsigned kind = 0; kind < QUERY_KINDS_MAX; kind++) {
        struct list *waiting = &cache->entries[kind].waiting;

        LIST_EACH (node, waiting) {
            if (stands_in(ctx, kind))
                make_ready(ctx, held_of(node));
            else if (ctx->now_ns - held_of(node)->came_ns >= WAIT_MAX_NS)
                let_go(cache, held_of(node));
        }
        if (!list_empty(waiting)) {
            query_cache_fetch(ctx, kind);
            cache->review_ns = ctx->now_ns + REVIEW_NS;
        }
    }
}

void query_cache_wake(struct protocol_context *ctx)
{
    struct query_cache *cache = cache_of(ctx);
    uint64_t others_ns = ctx->route->deadline_ns;
    struct held_query *held;

    if (ctx->now_ns >= cache->review_ns)
        review_waiting(cache, ctx);
    while ((held = held_of(list_first(&cache->ready))) && held->due_ns <= ctx->now_ns) {
        query_cache_send(ctx, &held->peer, &held->query);
        let_go(cache, held);
    }
    ctx->route->deadline_ns = MIN(others_ns, cache->review_ns);
    protocol_wake_route_by(ctx, held ? held->due_ns : NEVER);
}
