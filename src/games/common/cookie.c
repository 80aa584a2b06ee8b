#include "games/common/cookie.h"

#include <sodium.h>
#include <string.h>

struct cookie_key cookie_key_new(struct protocol_context *ctx)
{
    return (struct cookie_key){ { protocol_random(ctx), protocol_random(ctx) } };
}

uint32_t cookie_make(const struct cookie_key *key, const struct addr *client, uint64_t now_ns)
{
    uint64_t period = now_ns / COOKIE_LIFE_NS;
    uint8_t input[sizeof *client + sizeof period];
    uint64_t hash;

    memcpy(input, client, sizeof *client);
    memcpy(input + sizeof *client, &period, sizeof period);
    crypto_shorthash((uint8_t *)&hash, input, sizeof input, (const uint8_t *)key->words);
    return (uint32_t)(1 + hash % (UINT32_MAX - 1));
}

bool cookie_is_valid(const struct cookie_key *key, const struct addr *client, uint32_t cookie,
                     uint64_t now_ns)
{
    return cookie == cookie_make(key, client, now_ns) ||
           cookie == cookie_make(key, client, now_ns - COOKIE_LIFE_NS);
}
