/* A number that only the holder of an address can repeat, and that takes no memory to check. */
#pragma once

#include "base/addr.h"
#include "games/common/cookie_hash.h"

/* Never 0 or UINT32_MAX, which handshakes use for "no token". */
uint32_t cookie_make(const struct cookie_key *key, const struct peer *client, uint64_t now_ns);
bool cookie_is_valid(const struct cookie_key *key, const struct peer *client, uint32_t cookie,
                     uint64_t now_ns);
