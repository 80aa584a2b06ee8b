#include "games/idtech3/strays.h"

#include "base/random.h"
#include "games/idtech3/packet.h"

#include <string.h>

/* How many of a client's packets in a row may have been lost. */
enum { GAP_MAX = 64 };

static const struct rate any_rate = { STRAYS_BURST, NS_PER_S / 32 };
/* Counting can be forged too. A client asks dozens of times a second, and needs to pass once. */
static const struct rate counting_rate = { STRAYS_BURST, NS_PER_S / 512 };

static uint64_t hash_of(const struct strays *strays, const struct addr *sender, uint16_t qport)
{
    uint64_t halves[2];

    memcpy(halves, sender->ip.bytes, sizeof halves);
    return random_mix(random_mix(random_mix(strays->key, halves[0]), halves[1]),
                      (uint64_t)sender->port << 16 | qport);
}

static bool counts_upwards(struct strays *strays, const struct addr *sender, const uint8_t *data,
                           size_t len)
{
    struct reader r = reader_of(data, len);
    struct stray *last;
    struct stray before;
    uint32_t sequence;
    uint16_t qport;
    uint64_t hash;

    if (!sequenced_qport(data, len, &qport) || !reader_le32(&r, &sequence))
        return false;
    hash = hash_of(strays, sender, qport);
    last = &strays->last[hash % STRAYS_REMEMBERED];
    before = *last;
    *last = (struct stray){ (uint32_t)(hash >> 32), sequence & ~FRAGMENT_BIT };
    return before.sender == last->sender && last->sequence - before.sequence - 1 < GAP_MAX;
}

enum drop strays_check(struct strays *strays, const struct addr *sender, const uint8_t *data,
                       size_t len, uint64_t now_ns)
{
    bool passes = (counts_upwards(strays, sender, data, len) &&
                   bucket_take(&strays->counting, counting_rate, 1, now_ns)) ||
                  bucket_take(&strays->any, any_rate, 1, now_ns);

    return passes ? DROP_NONE : DROP_FILTERED;
}
