#include "base/limiter.h"

#include "base/list.h"
#include "base/table.h"

#include <stdlib.h>

struct source {
    struct table_node node;
    struct list by_age;
    struct ip source_prefix;
    struct bucket bucket;
};

struct limiter {
    struct rate rate;
    struct table table;
    struct list by_age;
    size_t max_sources;
    struct source sources[];
};

bool bucket_take(struct bucket *bucket, struct rate rate, uint64_t tokens, uint64_t now_ns)
{
    uint64_t full_at_ns = MAX(bucket->full_at_ns, now_ns) + tokens * rate.interval_ns;

    if (full_at_ns - now_ns > rate.burst * rate.interval_ns)
        return false;
    bucket->full_at_ns = full_at_ns;
    return true;
}

void bucket_give_back(struct bucket *bucket, struct rate rate, uint64_t tokens)
{
    bucket->full_at_ns -= MIN(bucket->full_at_ns, tokens * rate.interval_ns);
}

struct limiter *limiter_new(struct rate rate, size_t max_sources)
{
    struct limiter *limiter = calloc(1, sizeof *limiter + max_sources * sizeof(struct source));

    if (!limiter || !TABLE_INIT(&limiter->table, struct source, node, source_prefix)) {
        free(limiter);
        return NULL;
    }
    limiter->rate = rate;
    limiter->max_sources = max_sources;
    list_init(&limiter->by_age);
    return limiter;
}

void limiter_free(struct limiter *limiter)
{
    if (limiter)
        table_fini(&limiter->table);
    free(limiter);
}

static struct source *add_source(struct limiter *limiter, const struct ip *source_prefix)
{
    struct source *source;

    if (limiter->table.count < limiter->max_sources) {
        source = &limiter->sources[limiter->table.count];
    } else {
        source = CONTAINER_OF(list_first(&limiter->by_age), struct source, by_age);
        table_remove(&limiter->table, source);
    }
    source->source_prefix = *source_prefix;
    source->bucket = (struct bucket){ 0 };
    table_insert(&limiter->table, source);
    return source;
}

bool limiter_take(struct limiter *limiter, const struct ip *source, uint64_t now_ns)
{
    struct ip source_prefix = ip_source_prefix(source);
    struct source *known = table_find(&limiter->table, &source_prefix);

    if (!known)
        known = add_source(limiter, &source_prefix);
    list_remove(&known->by_age);
    list_append(&limiter->by_age, &known->by_age);
    return bucket_take(&known->bucket, limiter->rate, 1, now_ns);
}
