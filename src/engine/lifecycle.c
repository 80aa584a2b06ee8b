#include "engine/lifecycle.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/capacity.h"
#include "engine/failover.h"
#include "engine/leftovers.h"
#include "engine/links.h"
#include "engine/observe.h"
#include "engine/output.h"
#include "engine/path.h"

#include <stdlib.h>

static const char *const ending_names[] = {
    [END_TIMEOUT] = "timeout",         [END_REFUSED] = "refused",
    [END_EVICTED] = "evicted",         [END_KICKED] = "kicked",
    [END_BANNED] = "banned",           [END_STOPPED] = "shutdown",
    [END_BY_PROTOCOL] = "closed",      [END_SUPERSEDED] = "server_changed",
    [END_SERVER_DOWN] = "server_down",
};

static enum log_level level_for(const struct session *session)
{
    return session->announced && !session->shard->protocol->quiet_sessions ? LOG_INFO : LOG_DEBUG;
}

static size_t open_sessions(const struct shard *shard)
{
    return shard->session_count - shard->ended_count;
}

/* Queries and handshakes can be forged by the million, so they are no news until they are more. */
static void announce(struct session *session)
{
    session->announced = session->listed_trust >= TRUST_UNKNOWN;
    log_at(level_for(session), "session opened", FIELD_ADDR("client", &session->view.peer.addr),
           FIELD_ADDR("source", &session->view.source), FIELD_ADDR("server", &session->server),
           FIELD_TEXT("route", session->shard->spec->name), FIELD_COUNT("id", session->view.id),
           FIELD_COUNT("sessions", open_sessions(session->shard)));
    if (session->announced)
        observe_event(session->shard, session, EVENT_SESSION_OPENED, "", 0);
}

static void announce_end(struct session *session, const char *reason)
{
    const struct session_counts *counts = session->counts;

    log_at(level_for(session), "session closed", FIELD_ADDR("client", &session->view.peer.addr),
           FIELD_ADDR("source", &session->view.source), FIELD_TEXT("reason", reason),
           FIELD_COUNT("packets_up", counts[UP].received),
           FIELD_COUNT("packets_down", counts[DOWN].received),
           FIELD_COUNT("dropped", counts[UP].dropped + counts[DOWN].dropped),
           FIELD_COUNT("seconds", (session->shard->worker->now_ns - session->born_ns) / NS_PER_S),
           FIELD_TEXT("route", session->shard->spec->name), FIELD_COUNT("id", session->view.id),
           FIELD_COUNT("sessions", open_sessions(session->shard)));
    if (session->announced)
        observe_event(session->shard, session, EVENT_SESSION_CLOSED, reason, 0);
}

/* When its silence will have lasted too long. */
static uint64_t expiry_ns(const struct session *session)
{
    uint64_t limit_ns = session->shard->spec->timeout_ns;

    if (session->state == SESSION_ENDED)
        limit_ns = session->findable ? session->view.linger_ms * NS_PER_MS : 0;
    else if (session->view.timeout_ms)
        limit_ns = MIN(limit_ns, session->view.timeout_ms * NS_PER_MS);
    return session->active_ns + limit_ns;
}

/*
 * The timer is only ever brought forward. One that fires early is set again, which is how traffic
 * keeps a session alive without touching the heap.
 */
static void schedule(struct session *session)
{
    uint64_t due_ns = session->links ? links_deadline(session) : NEVER;

    if (due_ns == NEVER)
        due_ns = expiry_ns(session);
    due_ns = MIN(due_ns, session->view.deadline_ns);
    if (due_ns < session->timer_ns) {
        session->timer_ns = due_ns;
        worker_set_timer(session->shard->worker, &session->timer, due_ns);
    }
}

static bool has_expired(const struct session *session)
{
    return expiry_ns(session) <= session->shard->worker->now_ns && links_deadline(session) == NEVER;
}

static void hang_up(struct session *session)
{
    if (session->connected && session->shard->transport->hang_up)
        session->shard->transport->hang_up(session);
    session->connected = false;
    scarcity_file(session);
}

static void set_proven(struct session *session, bool proven)
{
    bool changes = session->proven != proven;

    session->proven = proven;
    scarcity_file(session);
    session->view.resume_state_changed = true;
    if (!proven)
        resume_update(session);
    if (changes && session->shard->transport->proof_changed)
        session->shard->transport->proof_changed(session);
}

static void change_trust(struct session *session)
{
    enum drop why;

    session->listed_trust = (uint8_t)session->view.trust;
    if (!session->announced && session->listed_trust >= TRUST_UNKNOWN)
        announce(session);
    set_proven(session, session_is_proven(session));
    why = capacity_list(session);
    if (why != DROP_NONE)
        session_end(session, END_EVICTED, drop_name(why));
    if (why == DROP_IP_CAP)
        call_order(session, &(struct order){
                                .kind = ORDER_STOP,
                                .reason = "Too many players from your address are here already" });
}

static void finish_ending(struct session *session)
{
    struct shard *shard = session->shard;
    enum ending ending = session->ending;

    session->state = SESSION_ENDED;
    leftovers_count(session);
    if (session->flows)
        shard->engine->offload->settle(session);
    session->active_ns = shard->worker->now_ns;
    shard->ended_count++;
    set_proven(session, false);
    capacity_list(session);
    if (session->view.linger_ms == 0 || ending == END_TIMEOUT || ending == END_REFUSED ||
        ending == END_SUPERSEDED || ending == END_SERVER_DOWN || ending == END_STOPPED)
        session_forget(session);
    /* After a protocol's goodbye, or a ban, the server is to hear no more. */
    if (session->view.state || ending == END_BANNED)
        output_drop_queued(session, UP);
    if (session->named)
        names_release(shard->engine->settings.names, session->view.id, shard->worker->now_ns);
    announce_end(session, session->end_detail ? session->end_detail : ending_names[ending]);
}

void lifecycle_settle(struct session *session)
{
    if (session->state == SESSION_LIVE && (session->view.trust != session->listed_trust ||
                                           session->proven != session_is_proven(session)))
        change_trust(session);
    if (session->state == SESSION_LIVE)
        resume_settle(session);
    if (session->state == SESSION_LIVE && session->flows)
        session->shard->engine->offload->settle(session);
    if (session->state == SESSION_ENDING)
        finish_ending(session);
    if (session->state == SESSION_ENDED) {
        if (links_queued(session, UP) == 0)
            hang_up(session);
        if (has_expired(session))
            lifecycle_discard(session);
    }
    if (session->state != SESSION_GONE)
        schedule(session);
}

static void on_timer(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, timer);
    struct shard *shard = session->shard;

    session->timer_ns = NEVER;
    if (session->links)
        path_deliver_due(session);
    if (session->view.deadline_ns <= shard->worker->now_ns) {
        struct call call = call_for_session(session);

        session->view.deadline_ns = NEVER;
        if (shard->protocol->wake && session->state == SESSION_LIVE)
            shard->protocol->wake(&call.ctx);
        call_finish(&call);
    }
    session_collect(session);
    if (session->state == SESSION_LIVE && has_expired(session))
        session_end(session, END_TIMEOUT, NULL);
    lifecycle_settle(session);
}

static enum drop equip(struct session *session)
{
    enum drop why = session->shard->transport->connect(session);

    session->connected = why == DROP_NONE;
    /* After `connect`, in which the transport may have put it on a named link. */
    if (session->connected)
        why = links_follow_route(session) ? capacity_list(session) : DROP_NO_MEMORY;
    return why;
}

static void unequip(struct session *session)
{
    hang_up(session);
    capacity_unlist(session);
    links_free(session);
    worker_remove_timer(session->shard->worker, &session->timer);
}

struct session *lifecycle_new(struct shard *shard)
{
    struct session *session = calloc(1, sizeof *session + shard->transport->session_size);

    if (!session)
        return NULL;
    *session = (struct session){
        .view.deadline_ns = NEVER,
        .shard = shard,
        .active_ns = shard->worker->now_ns,
        .timer_ns = NEVER,
        .findable = true,
        .born_ns = shard->worker->now_ns,
        .ordinal = shard->sessions_opened - shard->named_sessions_opened,
    };
    if (worker_add_timer(shard->worker, &session->timer, on_timer))
        return session;
    free(session);
    return NULL;
}

void lifecycle_abandon(struct session *session)
{
    unequip(session);
    free(session);
}

static void insert(struct session *session)
{
    struct shard *shard = session->shard;

    shard->session_count++;
    if (session->findable)
        table_insert(&shard->sessions, session);
    if (session->findable && shard->engine->screen)
        shard->engine->screen->count_client(session, true);
    list_append(&shard->by_age, &session->by_age);
    scarcity_file(session);
}

void lifecycle_adopt(struct session *session)
{
    struct shard *shard = session->shard;

    if (session->view.id > shard->engine->last_session_id)
        shard->engine->last_session_id = session->view.id;
    session->listed_trust = (uint8_t)session->view.trust;
    shard->ended_count += session->state == SESSION_ENDED;
    insert(session);
    set_proven(session, session->state == SESSION_LIVE && session_is_proven(session));
    session->returning = session->proven;
    /* In this order it keeps its place, also over a cap. */
    capacity_recount(session);
    capacity_list(session);
    shard_keep_reviewing(shard);
}

struct session *lifecycle_open(struct shard *shard, const struct peer *peer, enum trust trust,
                               enum drop *why)
{
    struct session *session = lifecycle_new(shard);

    *why = DROP_NO_MEMORY;
    if (!session)
        return NULL;
    session->view.peer = *peer;
    session->view.trust = trust;
    session->listed_trust = (uint8_t)trust;
    session->backend = failover_for_newcomer(shard);
    *why = equip(session);
    if (*why != DROP_NONE) {
        lifecycle_abandon(session);
        return NULL;
    }
    session->view.id = ++shard->engine->last_session_id;
    resume_note_id(shard->engine, session->view.id);
    shard->sessions_opened++;
    shard->named_sessions_opened += links_name(session) != NULL;
    insert(session);
    announce(session);
    if (shard->awaits_packet)
        observe_event(shard, NULL, EVENT_FIRST_PACKET, "", 0);
    shard_keep_reviewing(shard);
    return session;
}

void lifecycle_discard(struct session *session)
{
    struct shard *shard = session->shard;

    if (session->state == SESSION_GONE)
        return;
    if (session->state == SESSION_ENDING)
        finish_ending(session);
    output_drop_queued(session, UP);
    output_drop_queued(session, DOWN);
    if (shard->protocol->close) {
        struct call call = call_for_session(session);

        shard->protocol->close(&call.ctx);
        call_finish(&call);
    }
    if (session->flows)
        shard->engine->offload->release(session);
    session_forget(session);
    unequip(session);
    list_remove(&session->by_age);
    shard->session_count--;
    shard->ended_count--;
    session->state = SESSION_GONE;
    worker_defer_free(shard->worker, &session->deferred_free, session);
}

void lifecycle_evict(struct session *session)
{
    session_end(session, END_EVICTED, NULL);
    lifecycle_discard(session);
}
