#include "engine/review.h"

#include "engine/call.h"
#include "engine/events.h"
#include "engine/failover.h"
#include "engine/probing.h"

/* Those with nowhere to go lose little by waiting, and a tunnel may need 20 s to come back. */
#define NOWHERE_TO_GO_NS (30 * NS_PER_S)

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

/* A server that is only silent may return with its game, so those who were in it wait. */
static bool waits_for_server(const struct session *session, uint64_t limit_ns)
{
    const struct backend *backend = session->backend;

    return session->counts[DOWN].received > 0 && backend->refused_ns <= backend->heard_ns &&
           session->shard->worker->now_ns - backend->heard_ns < limit_ns;
}

static void end_if_abandoned(struct session *session, void *arg)
{
    uint64_t timeout_ns = session->shard->spec->server_timeout_ns;
    bool has_backup = failover_abandons(session);
    struct order evacuate = { .kind = ORDER_EVACUATE, .reason = "" };

    (void)arg;
    if ((!has_backup && !is_stranded(session)) || waits_for_server(session, timeout_ns))
        return;
    evacuate.down_since_ns = session->backend->fell_ns;
    evacuate.may_wait = !has_backup && !timeout_ns && waits_for_server(session, NOWHERE_TO_GO_NS);
    if ((session->shard->view.wants_watch && call_order(session, &evacuate)) || evacuate.may_wait)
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
