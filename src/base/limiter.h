/* Token buckets: one alone, or one for each source in a bounded table. */
#pragma once

#include "base/addr.h"
#include "base/common.h"

/* `burst` tokens at once, then one every interval_ns. */
struct rate {
    uint64_t burst;
    uint64_t interval_ns;
};

/* A zeroed bucket is full. */
struct bucket {
    uint64_t full_at_ns;
};

/* Takes the tokens if they are all there. */
bool bucket_take(struct bucket *bucket, struct rate rate, uint64_t tokens, uint64_t now_ns);
void bucket_give_back(struct bucket *bucket, struct rate rate, uint64_t tokens);

struct limiter;

/* Sources can be forged, so a full table forgets the one heard from longest ago. */
struct limiter *limiter_new(struct rate rate, size_t max_sources);
void limiter_free(struct limiter *limiter);
/* Takes one token from the bucket of this address's subscriber. */
bool limiter_take(struct limiter *limiter, const struct ip *source, uint64_t now_ns);
