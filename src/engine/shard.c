#include "engine/shard.h"

#include "engine/session.h"
#include "games/game.h"

#define REVIEW_INTERVAL_NS NS_PER_S

void shard_count_overflow(struct shard *shard, enum direction direction, uint32_t count)
{
    shard->traffic[direction].received += count;
    shard->traffic[direction].dropped[DROP_RECEIVE_OVERFLOW] += count;
}

void shard_collect(struct shard *shard)
{
    if (shard->engine->offload) {
        shard->engine->offload->sweep(shard);
        SESSION_EACH (session, shard)
            session_collect(session);
    }
    if (shard->screen)
        shard->engine->screen->collect(shard);
}

bool shard_may_warn(struct shard *shard)
{
    return bucket_take(&shard->warnings, (struct rate){ 3, 2 * NS_PER_S }, 1,
                       shard->worker->now_ns);
}

void shard_use_backend(struct shard *shard, struct backend *backend)
{
    shard->backend = backend;
    shard->view.server = backend->addr;
    /* Players stay on servers that are not in use, and need the same guards there. */
    shard->view.pooled = true;
    for (size_t i = 0; i < shard->backend_count; i++)
        shard->view.pooled &=
            shard->backends[i]->pool.enabled && pool_size(&shard->backends[i]->pool) > 1;
}

struct addr shard_server_for(const struct backend *backend, const struct peer *peer)
{
    struct addr server = backend->addr;

    server.port += (uint16_t)(peer->local.port - backend->shard->view.listen.port);
    return server;
}

bool shard_watches_servers(const struct shard *shard)
{
    return shard->backend_count > 1 || shard->spec->probe.len > 0 || shard->view.wants_watch;
}

bool shard_trusts_probes(const struct shard *shard)
{
    return shard->spec->probe.len > 0 ||
           (shard->protocol->probe &&
            (shard->spec->game != &auto_game || shard->probe_answered || shard->view.wants_watch));
}

void shard_keep_reviewing(struct shard *shard)
{
    struct worker *worker = shard->worker;

    if (shard->backend->addr.port && timers_due(&worker->timers, &shard->review) == NEVER)
        worker_set_timer(worker, &shard->review, worker->now_ns + REVIEW_INTERVAL_NS);
}

void shard_review_now(struct shard *shard)
{
    worker_set_timer(shard->worker, &shard->review, shard->worker->now_ns);
}
