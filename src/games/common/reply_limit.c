#include "games/common/reply_limit.h"

void reply_limit_fini(struct reply_limit *limit)
{
    for (size_t i = 0; i < REPLY_BUCKETS; i++)
        limiter_free(limit->sources[i]);
}

bool reply_limit_take_source(struct reply_limit *limit, const struct reply_rule *rule,
                             const struct ip *to, uint64_t now_ns)
{
    struct limiter **sources = &limit->sources[rule->source_bucket];

    if (!*sources)
        *sources = limiter_new(rule->per_source, rule->max_sources);
    return *sources && limiter_take(*sources, to, now_ns);
}

bool reply_limit_take_total(struct reply_limit *limit, const struct reply_rule *rule, uint64_t cost,
                            uint64_t now_ns)
{
    return bucket_take(&limit->totals[rule->total_bucket], rule->total, cost, now_ns);
}

bool reply_limit_take(struct reply_limit *limit, const struct reply_rule *rule, const struct ip *to,
                      uint64_t cost, uint64_t now_ns)
{
    return reply_limit_take_source(limit, rule, to, now_ns) &&
           reply_limit_take_total(limit, rule, cost, now_ns);
}
