/*
 * What may be sent to addresses that have not proved themselves. A small question can draw
 * kilobytes, and the asker's address can be forged.
 */
#pragma once

#include "base/limiter.h"

enum { REPLY_BUCKETS = 4 };

/* Rules that draw on one limit share a bucket if they give it the same number. */
struct reply_rule {
    struct rate per_source; /* In replies. */
    size_t max_sources;
    unsigned source_bucket;
    struct rate total; /* In the unit of `cost`. */
    unsigned total_bucket;
};

/* A zeroed one is ready. */
struct reply_limit {
    struct limiter *sources[REPLY_BUCKETS]; /* Made for the first reply. */
    struct bucket totals[REPLY_BUCKETS];
};

void reply_limit_fini(struct reply_limit *limit);
/* The source comes first, so that one address cannot use up what all share. */
bool reply_limit_take(struct reply_limit *limit, const struct reply_rule *rule, const struct ip *to,
                      uint64_t cost, uint64_t now_ns);
/* Its two halves. */
bool reply_limit_take_source(struct reply_limit *limit, const struct reply_rule *rule,
                             const struct ip *to, uint64_t now_ns);
bool reply_limit_take_total(struct reply_limit *limit, const struct reply_rule *rule, uint64_t cost,
                            uint64_t now_ns);
