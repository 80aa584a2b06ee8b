/* A running route. Its worker owns all of it, except where a field says otherwise. */
#pragma once

#include "base/limiter.h"
#include "base/list.h"
#include "base/table.h"
#include "engine/transport.h"
#include "games/protocol.h"
#include "relay/state.h"

/* The sessions that a newcomer may displace, in the order in which they give way. */
enum evictable { EVICT_ENDED, EVICT_QUERY, EVICT_UNANSWERED, EVICT_HANDSHAKE, EVICTABLE_KINDS };

struct route {
    /* These change only inside worker_call(), so the control thread may read them. */
    uint64_t id;
    struct relay *relay;
    struct worker *worker;
    struct route_spec *spec;
    const struct protocol *protocol;
    const struct transport *transport;
    struct list node;     /* In the relay's list; the control thread's. */
    struct route *before; /* While it is only prepared. */
    bool updates_before;

    struct protocol_route view;
    bool protocol_open;
    struct alarm alarm;
    uint64_t alarm_ns;
    struct alarm review;
    bool reviewing;
    bool may_have_superseded; /* Sessions, since its server or its pool changed. */
    uint64_t retired_until_ns;
    void *sockets; /* The addressing's. */
    struct pool pool;
    struct link_spec *netem[DIRECTIONS];
    uint64_t seed;
    bool draining;
    bool stopping;
    enum health health;
    int64_t since_ms;

    struct table sessions; /* By peer. */
    struct list by_age;
    size_t session_count; /* With those that have ended and still drain or linger. */
    size_t ended_count;
    uint64_t sessions_opened;
    struct list evictable[EVICTABLE_KINDS];
    size_t evictable_count[EVICTABLE_KINDS];
    uint64_t next_survey_ns;
    struct table source_prefixes; /* Only under a cap on sessions per IP. */
    struct list released_flows;   /* Of sessions that were offloaded, until their last count. */
    struct bucket warnings;

    struct traffic traffic[DIRECTIONS];
};

/* A client's datagram: finds or opens its session, or counts why not. */
void route_receive(struct route *route, const struct peer *peer, const uint8_t *data, size_t len);
/* Counts a datagram that belongs to no session as received and dropped. */
void route_reject(struct route *route, enum direction direction, const struct peer *peer,
                  const uint8_t *data, size_t len, enum drop reason);
/* Counts datagrams that the kernel dropped before they could be read. */
void route_count_overflow(struct route *route, enum direction direction, uint32_t count);
/* Whether a warning that outsiders can provoke may be logged now. */
bool route_may_warn(struct route *route);
/* What the traffic itself shows of the server. A protocol that keeps probing knows better. */
void route_observe_health(struct route *route, enum health health);

/* The port of the server's range that this client's port leads to. */
struct addr route_server_for(const struct route *route, const struct peer *peer);
/* Has route_review() run within a second. */
void route_keep_reviewing(struct route *route);
/* Finds the sessions that cannot work any more, which their own retries would keep alive. */
void route_review(struct alarm *alarm);

/* NULL restores the spec's link. */
void route_apply_link(struct route *route, const struct link_change *change);
/* Whether the route can serve this server, and from which pool. For the control thread. */
bool route_check_server(const struct route *route, const struct addr *listen,
                        const struct addr *server, struct pool *pool, struct error *err);

/* Has the route's worker run this on it, and waits. For the control thread. */
void route_call(struct route *route, void (*run)(struct route *route, void *arg), void *arg);
/* For the control thread: says goodbye, then waits until this time at most for the links. */
void route_stop(struct route *route);
void route_await_drain(struct route *route, uint64_t limit_ns);
/* Frees a removed route at once. */
void route_reap(struct route *route);
