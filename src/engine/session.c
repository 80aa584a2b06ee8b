#include "engine/session.h"

#include "base/log.h"
#include "engine/admission.h"
#include "engine/call.h"
#include "engine/links.h"
#include "engine/observe.h"
#include "engine/path.h"
#include "offload/sessions.h"

#include <stdlib.h>
#include <string.h>

/* A server that has answered before may only be loading a map, so its players get longer. */
#define NEVER_ANSWERED_NS (2 * NS_PER_S)
#define NO_LONGER_ANSWERED_NS (5 * NS_PER_S)
#define RETRY_ANSWER_NS NS_PER_S

static const char *const ending_names[] = {
    [END_TIMEOUT] = "timeout",    [END_REFUSED] = "refused",
    [END_EVICTED] = "evicted",    [END_KICKED] = "kicked",
    [END_BANNED] = "banned",      [END_STOPPED] = "shutdown",
    [END_BY_PROTOCOL] = "closed", [END_SUPERSEDED] = "server_changed",
};

static enum log_level level_for(const struct session *session)
{
    return session->announced && !session->route->protocol->quiet_sessions ? LOG_INFO : LOG_DEBUG;
}

static size_t open_sessions(const struct route *route)
{
    return route->session_count - route->ended_count;
}

/* Queries and handshakes can be forged by the million, so they are no news until they are more. */
static void announce(struct session *session)
{
    session->announced = session->listed_trust >= TRUST_UNKNOWN;
    log_at(level_for(session), "session opened", FIELD_ADDR("client", &session->view.peer.addr),
           FIELD_ADDR("source", &session->view.source), FIELD_ADDR("server", &session->server),
           FIELD_TEXT("route", session->route->spec->name), FIELD_COUNT("id", session->view.id),
           FIELD_COUNT("sessions", open_sessions(session->route)));
    if (session->announced)
        observe_event(session->route, session, EVENT_SESSION_OPENED, "", 0);
}

static void announce_end(struct session *session, const char *reason)
{
    const struct session_counts *counts = session->counts;

    log_at(level_for(session), "session closed", FIELD_ADDR("client", &session->view.peer.addr),
           FIELD_ADDR("source", &session->view.source), FIELD_TEXT("reason", reason),
           FIELD_COUNT("packets_up", counts[UP].received),
           FIELD_COUNT("packets_down", counts[DOWN].received),
           FIELD_COUNT("dropped", counts[UP].dropped + counts[DOWN].dropped),
           FIELD_COUNT("seconds", (session->route->worker->now_ns - session->born_ns) / NS_PER_S),
           FIELD_TEXT("route", session->route->spec->name), FIELD_COUNT("id", session->view.id),
           FIELD_COUNT("sessions", open_sessions(session->route)));
    if (session->announced)
        observe_event(session->route, session, EVENT_SESSION_CLOSED, reason, 0);
}

/* When its silence will have lasted too long. */
static uint64_t expiry_ns(const struct session *session)
{
    uint64_t limit_ns = session->route->spec->timeout_ns;

    if (session->state == SESSION_ENDED)
        limit_ns = session->findable ? session->view.linger_ms * NS_PER_MS : 0;
    else if (session->view.timeout_ms)
        limit_ns = MIN(limit_ns, session->view.timeout_ms * NS_PER_MS);
    return session->active_ns + limit_ns;
}

/*
 * The alarm is only ever brought forward. One that rings early is set again, which is how traffic
 * keeps a session alive without touching the heap.
 */
static void schedule(struct session *session)
{
    uint64_t due_ns = session->links ? links_deadline(session) : NEVER;

    if (due_ns == NEVER)
        due_ns = expiry_ns(session);
    due_ns = MIN(due_ns, session->view.deadline_ns);
    if (due_ns < session->alarm_ns) {
        session->alarm_ns = due_ns;
        worker_set_alarm(session->route->worker, &session->alarm, due_ns);
    }
}

static bool has_expired(const struct session *session)
{
    return expiry_ns(session) <= session->route->worker->now_ns && links_deadline(session) == NEVER;
}

static void hang_up(struct session *session)
{
    if (session->connected && session->route->transport->hang_up)
        session->route->transport->hang_up(session);
    session->connected = false;
}

static void change_trust(struct session *session)
{
    session->listed_trust = (uint8_t)session->view.trust;
    if (!session->announced && session->listed_trust >= TRUST_UNKNOWN)
        announce(session);
    if (!admission_list(session))
        session_end(session, END_EVICTED, drop_name(DROP_IP_CAP));
}

void session_settle(struct session *session)
{
    if (session->state == SESSION_LIVE && session->view.trust != session->listed_trust)
        change_trust(session);
    if (session->state == SESSION_ENDED) {
        if (links_queued(session, UP) == 0)
            hang_up(session);
        if (has_expired(session))
            session_discard(session);
    }
    if (session->state != SESSION_GONE)
        schedule(session);
}

static void on_alarm(struct alarm *alarm)
{
    struct session *session = CONTAINER_OF(alarm, struct session, alarm);
    struct route *route = session->route;

    session->alarm_ns = NEVER;
    if (session->links)
        path_deliver_due(session);
    if (session->state != SESSION_GONE && session->view.deadline_ns <= route->worker->now_ns) {
        struct call call = call_for_session(session);

        session->view.deadline_ns = NEVER;
        if (route->protocol->wake && session->state == SESSION_LIVE)
            route->protocol->wake(&call.ctx);
        call_finish(&call);
    }
    offload_collect(session);
    if (session->state == SESSION_LIVE && has_expired(session))
        session_end(session, END_TIMEOUT, NULL);
    session_settle(session);
}

static enum drop equip(struct session *session)
{
    struct route *route = session->route;
    enum drop why;

    if (!worker_add_alarm(route->worker, &session->alarm, on_alarm) || !links_follow_route(session))
        return DROP_NO_MEMORY;
    why = route->transport->connect(session);
    session->connected = why == DROP_NONE;
    if (session->connected && !admission_list(session))
        return DROP_NO_MEMORY;
    return why;
}

static void unequip(struct session *session)
{
    hang_up(session);
    admission_unlist(session);
    links_free(session);
    worker_remove_alarm(session->route->worker, &session->alarm);
}

struct session *session_open(struct route *route, const struct peer *peer, enum trust trust,
                             enum drop *why)
{
    struct session *session = malloc(sizeof *session);

    *why = DROP_NO_MEMORY;
    if (!session)
        return NULL;
    *session = (struct session){
        .view = { .deadline_ns = NEVER, .trust = trust, .peer = *peer },
        .route = route,
        .upstream.fd = -1,
        .active_ns = route->worker->now_ns,
        .alarm_ns = NEVER,
        .listed_trust = (uint8_t)trust,
        .findable = true,
        .keeps_port = true,
        .born_ns = route->worker->now_ns,
        .ordinal = route->sessions_opened,
    };
    *why = equip(session);
    if (*why != DROP_NONE) {
        unequip(session);
        free(session);
        return NULL;
    }
    session->view.id = ++route->relay->last_session_id;
    route->sessions_opened++;
    route->session_count++;
    table_insert(&route->sessions, session);
    list_append(&route->by_age, &session->by_age);
    announce(session);
    route_keep_reviewing(route);
    return session;
}

static void unindex(struct session *session)
{
    if (session->findable)
        table_remove(&session->route->sessions, session);
    session->findable = false;
}

void session_forget(struct session *session)
{
    unindex(session);
    session_settle(session);
}

void session_end(struct session *session, enum ending ending, const char *detail)
{
    struct route *route = session->route;
    bool followed = session->view.state != NULL;

    if (session->state != SESSION_LIVE)
        return;
    session->state = SESSION_ENDED;
    offload_release(session);
    session->banned = ending == END_BANNED;
    session->active_ns = route->worker->now_ns;
    /* From its old port, a client could carry on a connection that the protocol has lost track of.
     */
    session->keeps_port = !followed || ending == END_REFUSED || ending == END_EVICTED;
    route->ended_count++;
    admission_list(session);
    if (session->view.linger_ms == 0 || ending == END_TIMEOUT || ending == END_REFUSED ||
        ending == END_SUPERSEDED || ending == END_STOPPED)
        unindex(session);
    /* After a protocol's goodbye, or a ban, the server is to hear no more. */
    if (followed || session->banned)
        path_drop_queued(session, UP);
    if (session->named)
        names_release(route->relay->settings.names, session->view.id, route->worker->now_ns);
    announce_end(session, detail ? detail : ending_names[ending]);
    session_settle(session);
}

void session_discard(struct session *session)
{
    struct route *route = session->route;

    if (session->state == SESSION_GONE)
        return;
    path_drop_queued(session, UP);
    path_drop_queued(session, DOWN);
    if (route->protocol->close) {
        struct call call = call_for_session(session);

        route->protocol->close(&call.ctx);
    }
    unindex(session);
    unequip(session);
    list_remove(&session->by_age);
    route->session_count--;
    route->ended_count--;
    session->state = SESSION_GONE;
    worker_defer_free(route->worker, &session->deferred_free, session);
}

void session_await_answer(struct session *session, uint64_t sent_ns)
{
    /* What is sent in one breath is no retry. */
    if (!session->waiting_ns)
        session->waiting_ns = sent_ns;
    else if (session->retried_ns <= session->waiting_ns &&
             sent_ns >= session->waiting_ns + RETRY_ANSWER_NS / 2)
        session->retried_ns = sent_ns;
}

bool session_is_unanswered(const struct session *session)
{
    uint64_t limit_ns = session->counts[DOWN].received ? NO_LONGER_ANSWERED_NS : NEVER_ANSWERED_NS;

    return session->waiting_ns && session->route->worker->now_ns - session->waiting_ns >= limit_ns;
}

bool session_retries_in_vain(const struct session *session)
{
    return session_is_unanswered(session) && session->retried_ns > session->waiting_ns &&
           session->route->worker->now_ns - session->retried_ns >= RETRY_ANSWER_NS;
}

bool session_is_superseded(const struct session *session)
{
    const struct route *route = session->route;
    struct addr server = route_server_for(route, &session->view.peer);

    return !addr_equal(&session->server, &server) ||
           route->pool.enabled != (session->lease != NULL) ||
           (session->lease && !cidr_contains(&route->pool.range, &session->lease->source));
}

bool session_obey(struct session *session, const struct order *order)
{
    const struct protocol *protocol = session->route->protocol;
    struct call call = call_for_session(session);
    bool obeyed = protocol->obey && protocol->obey(&call.ctx, order);

    switch (order->kind) {
    case ORDER_KICK:
        session_end(session, END_KICKED, NULL);
        return true;
    case ORDER_BAN:
        session_end(session, END_BANNED, NULL);
        return true;
    case ORDER_STOP:
        session_end(session, END_STOPPED, NULL);
        return true;
    default:
        call_finish(&call);
        return obeyed;
    }
}

void session_describe(const struct session *session, struct session_info *out)
{
    const struct route *route = session->route;
    const struct worker *worker = route->worker;

    out->id = session->view.id;
    memcpy(out->route, route->spec->name, sizeof out->route);
    out->client = session->view.peer.addr;
    out->source = session->view.source;
    out->server = session->server;
    out->protocol = protocol_names[PROTOCOL_RAW];
    out->passing = session->view.trust < TRUST_UNKNOWN;
    out->offloaded = offload_holds(session);
    out->age_ns = worker->now_ns - session->born_ns;
    out->idle_ns = worker->now_ns - session->active_ns;
    out->since_ms = worker->unix_ms - (int64_t)(out->age_ns / NS_PER_MS);
    memcpy(out->counts, session->counts, sizeof out->counts);
    links_describe(session, out);
    if (route->protocol->describe)
        route->protocol->describe(&session->view, out);
}
