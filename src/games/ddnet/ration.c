#include "games/ddnet/ration.h"

enum { SOURCES_MAX = 4096, BYTES_PER_S = 128 * 1024, BYTES_BURST = 2 * BYTES_PER_S };

/* A full server answers one query with up to four datagrams. */
static const struct rate datagrams_per_source = { 16, NS_PER_S / 4 };
static const struct rate bytes_per_route = { BYTES_BURST, NS_PER_S / BYTES_PER_S };

void ddnet_ration_fini(struct ddnet_ration *ration)
{
    limiter_free(ration->sources);
    ration->sources = NULL;
}

/* The source comes first, so that one address cannot use up what all share. */
bool ddnet_ration_take(struct ddnet_ration *ration, const struct ip *to, size_t len,
                       uint64_t now_ns)
{
    if (!ration->sources)
        ration->sources = limiter_new(datagrams_per_source, SOURCES_MAX);
    return ration->sources && limiter_take(ration->sources, to, now_ns) &&
           bucket_take(&ration->bytes, bytes_per_route, len, now_ns);
}
