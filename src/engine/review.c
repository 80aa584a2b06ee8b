#include "engine/review.h"

#include "engine/call.h"
#include "engine/events.h"
#include "engine/failover.h"
#include "engine/probing.h"

/* The client's next datagram opens a session with the server that the route has now. */
static void end_if_superseded(struct session *session, void *arg)
{
    (void)arg;
    if (!session_is_superseded(session))
        return;
    session->shard->may_have_superseded = true;
    session_collect(session);
    if (session_retries_in_vain(session, &session_patience))
        session_end(session, END_SUPERSEDED, NULL);
}

static void count_if_owed(struct session *session, void *owed)
{
    const struct shard *shard = session->shard;

    session_collect(session);
    if (failover_is_owed(session))
        ((size_t *)owed)[session->backend - shard->backend_slots]++;
}

/*
 * A player who fell silent before the server did is left alone, unless its port is closed: their
 * own line has failed, and a goodbye would cost them their place.
 */
static bool is_stranded(const struct session *session)
{
    const struct backend *backend = session->backend;

    return session->shard->view.wants_watch && session->view.trust == TRUST_PROVEN && backend &&
           backend->health == HEALTH_DOWN &&
           (session->waiting_ns || backend->refused_ns > backend->heard_ns);
}

static void end_if_abandoned(struct session *session, void *arg)
{
    bool has_backup = failover_abandons(session);

    (void)arg;
    if (!has_backup && !is_stranded(session))
        return;
    if (session->shard->view.wants_watch &&
        call_order(session, &(struct order){ .kind = ORDER_EVACUATE, .reason = "" }))
        return;
    session_end(session, END_SERVER_DOWN, NULL);
    call_order(session, &(struct order){
                            .kind = ORDER_STOP,
                            .reason = has_backup ? "The server is down. Join again for its backup"
                                                 : "The server is down" });
}

static void review_servers(struct shard *shard)
{
    size_t owed[SERVERS_MAX] = { 0 };

    engine_visit(shard, NULL, count_if_owed, owed);
    for (size_t i = 0; i < shard->backend_count; i++)
        probing_review(shard->backends[i], owed[shard->backends[i] - shard->backend_slots]);
    failover_choose(shard);
    engine_visit(shard, NULL, end_if_abandoned, NULL);
}

void review_shard(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, review);

    shard->reviewing = false;
    if (shard->stop_by_ns || (shard->session_count == 0 && !shard_watches_servers(shard)))
        return;
    if (shard->may_have_superseded) {
        shard->may_have_superseded = false;
        engine_visit(shard, NULL, end_if_superseded, NULL);
    }
    if (shard->transport->review)
        shard->transport->review(shard);
    if (shard_watches_servers(shard))
        review_servers(shard);
    shard_keep_reviewing(shard);
}
