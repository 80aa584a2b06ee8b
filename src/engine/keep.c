#include "engine/keep.h"

#include "base/log.h"
#include "engine/admission.h"
#include "engine/call.h"
#include "engine/events.h"
#include "engine/leftovers.h"
#include "engine/lifecycle.h"
#include "engine/links.h"
#include "engine/probing.h"
#include "engine/tallies.h"

static void keep_counts(struct session *session, enum direction direction, struct saved *saved)
{
    struct session_counts *counts = &session->counts[direction];

    if (!saved_enter(saved, 20, true))
        return;
    SAVED_UNSIGNED(saved, 1, counts->received);
    SAVED_UNSIGNED(saved, 2, counts->received_bytes);
    SAVED_UNSIGNED(saved, 3, counts->forwarded);
    SAVED_UNSIGNED(saved, 4, counts->dropped);
    SAVED_UNSIGNED(saved, 5, session->numbered[direction]);
    saved_leave(saved);
}

static void keep_fields(struct session *session, struct saved *saved)
{
    struct protocol_session *view = &session->view;
    bool ended = session->state != SESSION_LIVE;

    SAVED_UP_TO(saved, 1, view->id, INT64_MAX);
    saved_peer(saved, 2, &view->peer);
    saved_addr(saved, 3, &view->source);
    saved_addr(saved, 4, &session->server);
    SAVED_UP_TO(saved, 5, view->trust, TRUST_PROVEN);
    SAVED_UNSIGNED(saved, 6, view->deadline_ns);
    SAVED_UNSIGNED(saved, 7, view->timeout_ms);
    SAVED_UNSIGNED(saved, 8, view->linger_ms);
    session->state = saved_bool(saved, 9, ended) ? SESSION_ENDED : SESSION_LIVE;
    SAVED_UP_TO(saved, 10, session->ending, END_BY_PROTOCOL);
    SAVED_BOOL(saved, 11, session->announced);
    SAVED_BOOL(saved, 12, session->findable);
    SAVED_BOOL(saved, 13, session->pooled);
    SAVED_BOOL(saved, 14, session->named);
    SAVED_UP_TO(saved, 15, session->born_ns, session->shard->worker->now_ns);
    SAVED_UP_TO(saved, 16, session->active_ns, session->shard->worker->now_ns);
    SAVED_UNSIGNED(saved, 17, session->waiting_ns);
    SAVED_UNSIGNED(saved, 18, session->retried_ns);
    SAVED_UNSIGNED(saved, 19, session->ordinal);
    keep_counts(session, UP, saved);
    keep_counts(session, DOWN, saved);
    SAVED_UNSIGNED(saved, 21, session->rate.full_at_ns);
}

static bool fits(const struct session *session)
{
    const struct shard *shard = session->shard;
    uint16_t port_index = (uint16_t)(session->view.peer.local.port - shard->view.listen.port);

    return shard->transport->keep_session && session->view.id != 0 &&
           (shard->spec->transport != TRANSPORT_SERVER || port_index < shard->spec->port_count) &&
           (session->findable ? !table_find(&shard->sessions, &session->view.peer)
                              : session->state == SESSION_ENDED);
}

static void keep_socket(struct session *session, struct saved *saved)
{
    const struct transport *transport = session->shard->transport;
    bool connected = transport->keep_session && transport->keep_session(session, saved);

    if (saved->restoring)
        session->connected = connected;
}

static void keep_protocol(struct session *session, struct saved *saved)
{
    const struct protocol *protocol = session->shard->protocol;
    struct call call = call_for_session(session);

    if (!protocol->keep || !saved_enter(saved, 32, true))
        return;
    protocol->keep(&call.ctx, saved);
    saved_leave(saved);
    call_finish(&call);
}

/* All but the protocol's part, which needs a session that is in its shard. */
static void keep_session(struct session *session, struct saved *saved)
{
    keep_fields(session, saved);
    if (saved->restoring && !fits(session))
        saved_fail(saved, "session %llu does not fit its route",
                   (unsigned long long)session->view.id);
    if (saved->restoring)
        session_find_backend(session);
    if (saved_enter(saved, 30, session->connected)) {
        keep_socket(session, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 31, session->links != NULL)) {
        links_keep(session, saved);
        saved_leave(saved);
    }
}

static void restore_session(struct shard *shard, struct saved *saved)
{
    struct session *session = lifecycle_new(shard);

    if (!session) {
        saved_fail_no_memory(saved);
        return;
    }
    keep_session(session, saved);
    if (saved->failed) {
        lifecycle_abandon(session);
        return;
    }
    lifecycle_adopt(session);
    keep_protocol(session, saved);
    if (!saved->failed)
        lifecycle_settle(session);
}

static void keep_sessions(struct shard *shard, uint32_t number, struct saved *saved)
{
    for (struct session *session = NULL;; saved_leave(saved)) {
        if (!saved->restoring)
            session = session_after(shard, session);
        if (!saved_enter(saved, number, session != NULL))
            return;
        if (session) {
            keep_session(session, saved);
            keep_protocol(session, saved);
        } else {
            restore_session(shard, saved);
        }
    }
}

struct session *session_reopen(struct shard *shard, const struct session_origin *origin)
{
    struct session *session = lifecycle_new(shard);
    const struct pool *pool;
    struct saved nothing;

    if (!session)
        return NULL;
    session->view.id = origin->id;
    session->view.peer = origin->peer;
    session->view.source = origin->source;
    session->view.trust = origin->trust;
    session->server = origin->server;
    session->counts[DOWN].received = session->counts[DOWN].forwarded = origin->answers;
    session->announced = origin->trust >= TRUST_UNKNOWN;
    session_find_backend(session);
    pool = session->backend ? &session->backend->pool : NULL;
    session->pooled = pool && pool->enabled && cidr_contains(&pool->range, &origin->source.ip);
    saved_start_restoring(&nothing, "", 0);
    nothing.failed = origin->id > INT64_MAX || origin->trust > TRUST_PROVEN || !fits(session);
    if (!nothing.failed)
        keep_socket(session, &nothing);
    if (nothing.failed || !links_follow_route(session)) {
        lifecycle_abandon(session);
        return NULL;
    }
    lifecycle_adopt(session);
    shard->sessions_opened++;
    shard->named_sessions_opened += links_name(session) != NULL;
    shard->may_have_superseded = true;
    return session;
}

void shard_keep_sockets(struct shard *shard, struct saved *saved)
{
    const struct transport *transport = shard->transport;

    SAVED_UNSIGNED(saved, 1, shard->view.cookie_key.words[0]);
    SAVED_UNSIGNED(saved, 2, shard->view.cookie_key.words[1]);
    if (!transport->open)
        return;
    if (!transport->keep) {
        saved_fail(saved, "the route \"%s\" cannot be carried over", shard->spec->name);
    } else if (saved_enter(saved, 3, true)) {
        transport->keep(shard, saved);
        saved_leave(saved);
    } else {
        saved_fail(saved, "its sockets are missing");
    }
}

static void keep_backends(struct shard *shard, uint32_t number, struct saved *saved)
{
    for (size_t i = 0; i < shard->backend_count && saved_enter(saved, number, true); i++) {
        struct backend *backend = shard->backends[i];

        if (saved_bool(saved, 1, backend == shard->backend))
            shard_use_backend(shard, backend);
        SAVED_UNSIGNED(saved, 2, backend->fell_ns);
        SAVED_UNSIGNED(saved, 3, backend->falls);
        SAVED_UNSIGNED(saved, 4, backend->rose_ns);
        SAVED_UNSIGNED(saved, 5, backend->trial_ns);
        if (saved_enter(saved, 6, true)) {
            probing_keep(backend, saved);
            saved_leave(saved);
        }
        saved_leave(saved);
    }
}

static void keep_view(struct shard *shard, struct saved *saved)
{
    struct protocol_route *view = &shard->view;
    uint64_t deadline_ns = saved_unsigned(saved, 1, view->deadline_ns, NEVER);
    struct call call = call_for_shard(shard, NULL);

    /* What `route_open` has asked for may be for a cache, which is not carried over. */
    view->deadline_ns = MIN(view->deadline_ns, deadline_ns);
    SAVED_BOOL(saved, 2, view->wants_watch);
    SAVED_BOOL(saved, 3, view->intercepts);
    SAVED_BOOL(saved, 4, view->knows_server_room);
    SAVED_UNSIGNED(saved, 5, view->server_room);
    SAVED_BOOL(saved, 6, view->answers_handshakes);
    SAVED_BOOL(saved, 7, view->flooded);
    SAVED_UNSIGNED(saved, 8, view->floods);
    SAVED_UNSIGNED(saved, 9, view->cookies_sent);
    SAVED_UNSIGNED(saved, 10, view->kernel_handshakes);
    SAVED_BOOL(saved, 11, view->draining);
    if (shard->protocol->route_keep && saved_enter(saved, 20, true)) {
        shard->protocol->route_keep(&call.ctx, saved);
        saved_leave(saved);
    }
    call_finish(&call);
}

static void keep_review(struct shard *shard, uint32_t number, struct saved *saved)
{
    struct worker *worker = shard->worker;
    uint64_t due_ns = timers_due(&worker->timers, &shard->review);

    if (SAVED_UNSIGNED(saved, number, due_ns) != NEVER && saved->restoring)
        worker_set_timer(worker, &shard->review, MIN(due_ns, worker->now_ns + NS_PER_S));
}

void shard_keep(struct shard *shard, struct saved *saved)
{
    if (!saved->restoring)
        shard_collect(shard);
    SAVED_UNSIGNED(saved, 10, shard->seed);
    SAVED_INT64(saved, 11, shard->since_ms);
    SAVED_UNSIGNED(saved, 12, shard->sessions_opened);
    SAVED_UNSIGNED(saved, 13, shard->named_sessions_opened);
    SAVED_BOOL(saved, 14, shard->awaits_packet);
    SAVED_BOOL(saved, 15, shard->probe_answered);
    SAVED_UP_TO(saved, 16, shard->stop_by_ns, shard->worker->now_ns + NS_PER_S);
    SAVED_UNSIGNED(saved, 17, shard->arrivals.full_at_ns);
    keep_review(shard, 18, saved);
    for (size_t d = 0; d < DIRECTIONS; d++)
        links_keep_spec(shard->spec, 19, &shard->netem[d], saved);
    for (size_t d = 0; d < DIRECTIONS; d++)
        traffic_keep(&shard->traffic[d], 20, saved);
    tallies_keep(shard, 21, saved);
    keep_backends(shard, 22, saved);
    if (saved_enter(saved, 23, true)) {
        keep_view(shard, saved);
        saved_leave(saved);
    }
    keep_sessions(shard, 30, saved);
}

static void resume_session(struct session *session, void *crashed)
{
    const struct shard *shard = session->shard;
    struct call call = call_for_session(session);

    if (shard->worker->now_ns - session->active_ns > shard->spec->timeout_ns &&
        links_deadline(session) == NEVER) {
        session_end(session, END_TIMEOUT, NULL);
    } else if (!session->connected) {
        session_end(session, END_EVICTED, drop_name(DROP_NO_SOCKET));
        call_order(session, &(struct order){ .kind = ORDER_STOP, .reason = "" });
    }
    if (session->state == SESSION_LIVE)
        admission_check_access(session);
    if (session->state == SESSION_LIVE)
        admission_check_ban(session);
    if (session->state == SESSION_LIVE)
        call_order(session, &(struct order){ .kind = ORDER_CHECK_MUTE, .reason = "" });
    if (session->state == SESSION_LIVE && shard->protocol->resume)
        shard->protocol->resume(&call.ctx, *(const bool *)crashed);
    call_finish(&call);
    leftovers_count(session);
}

void shard_resume(struct shard *shard, bool crashed)
{
    engine_visit(shard, NULL, resume_session, &crashed);
    leftovers_report(shard->engine->resume, shard->spec->name);
}
