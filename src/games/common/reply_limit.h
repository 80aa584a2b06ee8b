/*
 * What a server may send to addresses that have not proved themselves. A 15-byte query for its
 * player list draws kilobytes, and the asker's address can be forged.
 */
#pragma once

#include "base/limiter.h"

/* A zeroed one is ready. */
struct ddnet_reply_limit {
    struct limiter *sources[2]; /* For large and for small replies; made for the first. */
    struct bucket bytes;
};

void ddnet_reply_limit_fini(struct ddnet_reply_limit *reply_limit);
/* Whether a datagram of this length may go to this address now. */
bool ddnet_reply_limit_take(struct ddnet_reply_limit *reply_limit, const struct ip *to, size_t len,
                            uint64_t now_ns);
