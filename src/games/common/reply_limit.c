#include "games/common/reply_limit.h"

enum {
    SOURCES_MAX = 4096,
    SMALL_REPLY_MAX = 200,
    BYTES_PER_S = 128 * 1024,
    BYTES_BURST = 2 * BYTES_PER_S
};

/* A full server answers one query with up to four datagrams. */
static const struct rate large_per_source = { 16, NS_PER_S / 4 };
/* These amplify little, so the many players behind one router can all have theirs. */
static const struct rate small_per_source = { 256, NS_PER_S / 25 };
static const struct rate bytes_per_route = { BYTES_BURST, NS_PER_S / BYTES_PER_S };

void ddnet_reply_limit_fini(struct ddnet_reply_limit *reply_limit)
{
    for (size_t i = 0; i < ARRAY_LEN(reply_limit->sources); i++)
        limiter_free(reply_limit->sources[i]);
    *reply_limit = (struct ddnet_reply_limit){ 0 };
}

/* The source comes first, so that one address cannot use up what all share. */
bool ddnet_reply_limit_take(struct ddnet_reply_limit *reply_limit, const struct ip *to, size_t len,
                            uint64_t now_ns)
{
    bool small = len <= SMALL_REPLY_MAX;
    struct limiter **sources = &reply_limit->sources[small];

    if (!*sources)
        *sources = limiter_new(small ? small_per_source : large_per_source, SOURCES_MAX);
    return *sources && limiter_take(*sources, to, now_ns) &&
           bucket_take(&reply_limit->bytes, bytes_per_route, len, now_ns);
}
