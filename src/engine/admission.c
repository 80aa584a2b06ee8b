#include "engine/admission.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/observe.h"

#include <stdlib.h>

#define SURVEY_INTERVAL_NS (200 * NS_PER_MS)

/* No more than this many may well be real players, whom no query is to displace. */
enum { FEW_HANDSHAKES = 8 };

/* Sessions bound their number. */
struct source_prefix {
    struct table_node node;
    struct ip ip;
    uint32_t sessions;
};

bool admission_init(struct route *route)
{
    for (size_t i = 0; i < EVICTABLE_KINDS; i++)
        list_init(&route->evictable[i]);
    return TABLE_INIT(&route->source_prefixes, struct source_prefix, node, ip);
}

void admission_fini(struct route *route)
{
    table_fini(&route->source_prefixes);
}

static struct source_prefix *source_prefix_of(const struct route *route, const struct peer *peer)
{
    struct ip ip = ip_source_prefix(&peer->addr.ip);

    return table_find(&route->source_prefixes, &ip);
}

static bool source_prefix_is_full(const struct route *route, const struct peer *peer)
{
    uint32_t cap = route->spec->max_sessions_per_ip;
    const struct source_prefix *source_prefix = cap ? source_prefix_of(route, peer) : NULL;

    return source_prefix && source_prefix->sessions >= cap;
}

static bool count_in(struct session *session)
{
    struct source_prefix *source_prefix = source_prefix_of(session->route, &session->view.peer);

    if (!source_prefix) {
        source_prefix = calloc(1, sizeof *source_prefix);
        if (!source_prefix)
            return false;
        source_prefix->ip = ip_source_prefix(&session->view.peer.addr.ip);
        table_insert(&session->route->source_prefixes, source_prefix);
    }
    source_prefix->sessions++;
    session->counted = true;
    return true;
}

static void count_out(struct session *session)
{
    struct source_prefix *source_prefix =
        session->counted ? source_prefix_of(session->route, &session->view.peer) : NULL;

    session->counted = false;
    if (source_prefix && --source_prefix->sessions == 0) {
        table_remove(&session->route->source_prefixes, source_prefix);
        free(source_prefix);
    }
}

/* A query does not, or a look at the server list would keep its own sender out. */
static bool should_count(const struct session *session)
{
    return session->route->spec->max_sessions_per_ip && session->state == SESSION_LIVE &&
           session->listed_trust != TRUST_QUERY;
}

static void stop_evictable(struct session *session)
{
    if (list_linked(&session->evictable))
        session->route->evictable_count[session->evictable_as]--;
    list_remove(&session->evictable);
}

static void start_evictable(struct session *session, enum evictable evictable)
{
    session->evictable_as = (uint8_t)evictable;
    session->route->evictable_count[evictable]++;
    list_append(&session->route->evictable[evictable], &session->evictable);
}

bool admission_list(struct session *session)
{
    struct route *route = session->route;

    stop_evictable(session);
    if (session->state != SESSION_LIVE)
        start_evictable(session, EVICT_ENDED);
    else if (session->listed_trust == TRUST_QUERY)
        start_evictable(session, EVICT_QUERY);
    else if (session->listed_trust == TRUST_HANDSHAKE)
        start_evictable(session, EVICT_HANDSHAKE);

    if (!should_count(session))
        count_out(session);
    else if (!session->counted)
        return !source_prefix_is_full(route, &session->view.peer) && count_in(session);
    return true;
}

void admission_unlist(struct session *session)
{
    stop_evictable(session);
    count_out(session);
}

void admission_review(struct route *route)
{
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        if (session->state != SESSION_LIVE)
            continue;
        /* A lower cap holds for newcomers; those playing stay. */
        if (should_count(session) && !session->counted)
            count_in(session);
        if (!route_spec_allows(route->spec, &session->view.peer.addr.ip))
            session_obey(session, &(struct order){ .kind = ORDER_KICK,
                                                   .reason = "Your address is not allowed here" });
    }
}

static bool is_unanswered(const struct session *session)
{
    return session->view.trust == TRUST_UNKNOWN && session_is_unanswered(session);
}

static struct session *first_evictable(const struct route *route, enum evictable evictable)
{
    struct list *node = list_first(&route->evictable[evictable]);

    return node ? CONTAINER_OF(node, struct session, evictable) : NULL;
}

/* Only a full route is surveyed, and seldom, so relaying keeps no list in order for this. */
static struct session *find_unanswered(struct route *route)
{
    struct session *session;

    if (route->worker->now_ns >= route->next_survey_ns) {
        route->next_survey_ns = route->worker->now_ns + SURVEY_INTERVAL_NS;
        LIST_EACH (node, &route->by_age) {
            session = CONTAINER_OF(node, struct session, by_age);
            if (!list_linked(&session->evictable) && is_unanswered(session))
                start_evictable(session, EVICT_UNANSWERED);
        }
    }
    while ((session = first_evictable(route, EVICT_UNANSWERED)) && !is_unanswered(session))
        stop_evictable(session);
    return session;
}

/* A session that has ended holds a place but, as a rule, no socket. */
static bool make_room(struct route *route, enum trust newcomer, bool for_socket)
{
    struct session *session = for_socket ? NULL : first_evictable(route, EVICT_ENDED);

    /* Whichever kind has more gives way, so that a flood of one cannot shut out the other. */
    if (!session && route->evictable_count[EVICT_HANDSHAKE] >
                        MAX(route->evictable_count[EVICT_QUERY], FEW_HANDSHAKES))
        session = first_evictable(route, EVICT_HANDSHAKE);
    if (!session)
        session = first_evictable(route, EVICT_QUERY);
    if (!session)
        session = find_unanswered(route);
    if (!session && newcomer != TRUST_QUERY)
        session = first_evictable(route, EVICT_HANDSHAKE);
    if (!session)
        return false;
    session_end(session, END_EVICTED, NULL);
    session_discard(session);
    return true;
}

static struct session *try_open(struct route *route, const struct peer *peer, enum trust trust,
                                enum drop *why)
{
    struct session *session;

    *why = DROP_NONE;
    if (route->draining || route->stopping)
        *why = DROP_DRAINING;
    else if (trust != TRUST_QUERY && source_prefix_is_full(route, peer))
        *why = DROP_IP_CAP;
    while (*why == DROP_NONE && route->session_count >= route->spec->max_sessions)
        if (!make_room(route, trust, false))
            *why = DROP_SESSION_CAP;
    if (*why != DROP_NONE)
        return NULL;
    session = session_open(route, peer, trust, why);
    if (!session && *why == DROP_NO_SOCKET && make_room(route, trust, true))
        session = session_open(route, peer, trust, why);
    return session;
}

static void warn_of_refusal(struct route *route, const struct peer *peer, enum drop why)
{
    static const char *const causes[DROP_REASONS] = {
        [DROP_SESSION_CAP] = "the session cap is reached",
        [DROP_IP_CAP] = "its address has too many sessions",
        [DROP_NO_SOCKET] = "no descriptors or source ports are left",
        [DROP_NO_MEMORY] = "out of memory",
        [DROP_UNREACHABLE] = "there is no route to the server",
    };

    if (causes[why] && route_may_warn(route))
        log_warn("session refused", FIELD_ADDR("client", &peer->addr),
                 FIELD_TEXT("reason", drop_name(why)), FIELD_TEXT("cause", causes[why]),
                 FIELD_COUNT("sessions", route->session_count),
                 FIELD_COUNT("refused_so_far", route->traffic[UP].dropped[why]),
                 FIELD_TEXT("route", route->spec->name));
}

static bool can_be_told(enum drop why)
{
    return why == DROP_BANNED || why == DROP_SESSION_CAP || why == DROP_IP_CAP ||
           why == DROP_DRAINING;
}

static struct session *admit(struct route *route, const struct peer *peer, const uint8_t *data,
                             size_t len)
{
    const struct protocol *protocol = route->protocol;
    struct call call = call_for_route(route, peer);
    enum trust trust = TRUST_UNKNOWN;
    struct session *session = NULL;
    struct refusal refusal = { DROP_NONE };
    struct sanction ban;

    if (!route_spec_allows(route->spec, &peer->addr.ip))
        refusal.reason = DROP_NOT_ALLOWED;
    else if (sanctions_find(route->relay->settings.sanctions, SANCTION_BAN, &peer->addr.ip,
                            route->spec->name, route->worker->unix_ms, &ban))
        refusal.ban = &ban;
    if (refusal.reason == DROP_NONE && protocol->admit)
        refusal.reason = protocol->admit(&call.ctx, data, len, refusal.ban, &trust);

    if (refusal.reason == DROP_NONE) {
        if (refusal.ban)
            refusal.reason = DROP_BANNED;
        else
            session = try_open(route, peer, trust, &refusal.reason);
        if (protocol->refuse && can_be_told(refusal.reason))
            protocol->refuse(&call.ctx, data, len, &refusal);
    }
    if (!session) {
        route_reject(route, UP, peer, data, len, refusal.reason);
        warn_of_refusal(route, peer, refusal.reason);
    }
    call_finish(&call);
    return session;
}

/* Returns whether the client of a lingering session is starting afresh. */
static bool starts_afresh(struct session *session, const uint8_t *data, size_t len)
{
    const struct protocol *protocol = session->route->protocol;
    struct call call = call_for_session(session);
    bool afresh = protocol->after_end && protocol->after_end(&call.ctx, data, len);

    session->active_ns = session->route->worker->now_ns;
    if (afresh)
        session_forget(session);
    else
        session_receive(session, UP, data, len);
    call_finish(&call);
    return afresh;
}

void route_receive(struct route *route, const struct peer *peer, const uint8_t *data, size_t len)
{
    struct session *session = table_find(&route->sessions, peer);

    observe_wire(route, session, peer, UP, data, len);
    if (session && session->state != SESSION_LIVE) {
        if (!starts_afresh(session, data, len))
            return;
        session = NULL;
    }
    if (!session)
        session = admit(route, peer, data, len);
    if (session)
        session_receive(session, UP, data, len);
}
