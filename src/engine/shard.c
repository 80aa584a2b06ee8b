#include "engine/shard.h"

#define REVIEW_INTERVAL_NS NS_PER_S

void shard_count_overflow(struct shard *shard, enum direction direction, uint32_t count)
{
    shard->traffic[direction].received += count;
    shard->traffic[direction].dropped[DROP_RECEIVE_OVERFLOW] += count;
}

bool shard_may_warn(struct shard *shard)
{
    return bucket_take(&shard->warnings, (struct rate){ 3, 2 * NS_PER_S }, 1,
                       shard->worker->now_ns);
}

struct addr shard_server_for(const struct shard *shard, const struct peer *peer)
{
    struct addr server = shard->backend.addr;

    server.port += (uint16_t)(peer->local.port - shard->view.listen.port);
    return server;
}

void shard_keep_reviewing(struct shard *shard)
{
    if (shard->reviewing || !shard->backend.addr.port)
        return;
    shard->reviewing = true;
    worker_set_timer(shard->worker, &shard->review, shard->worker->now_ns + REVIEW_INTERVAL_NS);
}
