/*
 * query_cache_keep(). Without the copies and the queries that wait, a browser would miss an answer,
 * and a server with a rate limit would be asked out of turn. The limits on askers start afresh.
 */
#include "games/common/query_cache.h"

#include <stdlib.h>
#include <string.h>

/* Returns the datagram, or NULL without memory. */
static struct cached_datagram *keep_datagram(struct cached_datagram *kept, struct saved *saved)
{
    struct reader data = kept ? reader_of(kept->data, kept->len) : reader_of("", 0);
    unsigned index = kept ? kept->index : 0;

    SAVED_UP_TO(saved, 1, index, QUERY_PARTS_MAX - 1);
    saved_view(saved, 2, &data, QUERY_ANSWER_MAX);
    if (!kept && (kept = malloc(sizeof *kept + data.len))) {
        *kept = (struct cached_datagram){ .index = index, .len = data.len };
        memcpy(kept->data, data.data, data.len);
    }
    return kept;
}

static void keep_answer(struct cached_answer *answer, struct saved *saved, uint32_t number)
{
    struct cached_datagram **place = &answer->datagrams;

    if (!saved_enter(saved, number, answer->datagrams))
        return;
    SAVED_UP_TO(saved, 1, answer->size, (size_t)2 * QUERY_PARTS_MAX * QUERY_ANSWER_MAX);
    SAVED_UNSIGNED(saved, 2, answer->items);
    SAVED_UNSIGNED(saved, 3, answer->of_all);
    SAVED_UNSIGNED(saved, 4, answer->stamp);
    for (size_t i = 0; i < QUERY_PARTS_MAX && saved_enter(saved, 5, *place); i++) {
        *place = keep_datagram(*place, saved);
        if (*place)
            place = &(*place)->next;
        else
            saved_fail_no_memory(saved);
        saved_leave(saved);
    }
    saved_leave(saved);
}

static void keep_query(struct protocol_context *ctx, struct held_query *held, struct saved *saved)
{
    const struct query_cache *cache = ctx->route->state;
    struct query *query = &held->query;
    struct reader token = reader_of(query->token, query->token_len);

    saved_peer(saved, 1, &held->peer);
    SAVED_UNSIGNED(saved, 2, held->came_ns);
    SAVED_UNSIGNED(saved, 3, held->due_ns);
    SAVED_UP_TO(saved, 4, query->kind, QUERY_KINDS_MAX - 1);
    if (!cache->format->keep_token) {
        saved_view(saved, 5, &token, QUERY_TOKEN_MAX);
        memmove(query->token, token.data, token.len);
        query->token_len = token.len;
    } else if (saved_enter(saved, 6, true)) {
        cache->format->keep_token(ctx, query, saved);
        saved_leave(saved);
    }
}

static void keep_queries(struct protocol_context *ctx, struct list *queries, struct saved *saved,
                         uint32_t number)
{
    struct query_cache *cache = ctx->route->state;
    struct list *node = queries->next;

    for (; !saved->restoring && saved_enter(saved, number, node != queries); node = node->next) {
        keep_query(ctx, CONTAINER_OF(node, struct held_query, node), saved);
        saved_leave(saved);
    }
    while (saved->restoring && cache->held_used < QUERY_HELD_MAX &&
           saved_enter(saved, number, true)) {
        struct held_query *held = &cache->held[cache->held_used++];

        keep_query(ctx, held, saved);
        list_append(queries, &held->node);
        saved_leave(saved);
    }
}

void query_cache_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct query_cache *cache = ctx->route->state;

    saved_addr(saved, 1, &cache->server);
    SAVED_UNSIGNED(saved, 2, cache->stamp_mask);
    SAVED_UNSIGNED(saved, 3, cache->review_ns);
    SAVED_UNSIGNED(saved, 4, cache->rtt_count);
    for (size_t i = 0; i < CACHE_RTT_SAMPLES; i++)
        SAVED_UNSIGNED(saved, 5, cache->rtt_ns[i]);
    for (size_t kind = 0; kind < QUERY_KINDS_MAX && saved_enter(saved, 6, true); kind++) {
        struct cache_entry *entry = &cache->entries[kind];

        keep_answer(&entry->copy, saved, 1);
        keep_answer(&entry->arriving, saved, 2);
        SAVED_UNSIGNED(saved, 3, entry->at_ns);
        SAVED_UNSIGNED(saved, 4, entry->budget.full_at_ns);
        SAVED_UNSIGNED(saved, 5, entry->asked_ns);
        SAVED_UNSIGNED(saved, 6, entry->unanswered);
        keep_queries(ctx, &entry->waiting, saved, 7);
        saved_leave(saved);
    }
    keep_queries(ctx, &cache->ready, saved, 7);
}
