/* A number that only the holder of an address can repeat, and that takes no memory to check. */
#pragma once

#include "games/context.h"

/* A cookie holds for at least this long, and less than twice that. */
#define COOKIE_LIFE_NS (30 * NS_PER_S)

/* One for each route, which ties a cookie to its listener. */
struct cookie_key {
    uint64_t words[2];
};

struct cookie_key cookie_key_new(struct protocol_context *ctx);
/* Never 0 or UINT32_MAX, which handshakes use for "no token". */
uint32_t cookie_make(const struct cookie_key *key, const struct addr *client, uint64_t now_ns);
bool cookie_is_valid(const struct cookie_key *key, const struct addr *client, uint32_t cookie,
                     uint64_t now_ns);
