#include "games/common/cookie.h"

#include <string.h>

uint32_t cookie_make(const struct cookie_key *key, const struct peer *client, uint64_t now_ns)
{
    uint32_t ip[4];

    memcpy(ip, client->addr.ip.bytes, sizeof ip);
    return cookie_hash(key, ip, client->addr.port, client->local.port, now_ns);
}

bool cookie_is_valid(const struct cookie_key *key, const struct peer *client, uint32_t cookie,
                     uint64_t now_ns)
{
    return cookie == cookie_make(key, client, now_ns) ||
           cookie == cookie_make(key, client, now_ns - COOKIE_LIFE_NS);
}
