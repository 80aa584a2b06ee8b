/* What a worker keeps for a route: its sockets, sessions and counts. */
#pragma once

#include "base/limiter.h"
#include "base/list.h"
#include "base/table.h"
#include "engine/backend.h"
#include "engine/engine.h"
#include "engine/transport.h"
#include "games/protocol.h"
#include "io/worker.h"

/* The sessions that a newcomer may displace, in the order in which they give way. */
enum evictable { EVICT_ENDED, EVICT_QUERY, EVICT_UNANSWERED, EVICT_HANDSHAKE, EVICTABLE_KINDS };

struct shard {
    /* These never change, so the control thread may read them. */
    uint64_t route_id;
    struct engine *engine;
    struct worker *worker;
    const struct protocol *protocol;
    const struct transport *transport;
    void *transport_shared;

    struct route_spec *spec;               /* Borrowed from the route. */
    struct backend *backend;               /* The one in use. */
    struct backend *backends[SERVERS_MAX]; /* In the spec's order. */
    size_t backend_count;
    struct bucket arrivals;
    bool watching;       /* view.wants_watch, as last acted on. */
    bool probe_answered; /* Under `auto`: its servers have turned out to know the probe. */
    struct protocol_route view;
    bool protocol_open;
    bool is_restored;   /* From saved state, and not from the records of a crash. */
    struct timer timer; /* The protocol's. */
    uint64_t timer_ns;
    void *sockets; /* The transport's. */
    struct link_spec *netem[DIRECTIONS];
    struct link_tally *tallies[NAMED_LINKS_MAX]; /* Each made for its link's first session. */
    uint64_t named_sessions_opened;
    uint64_t seed;
    bool awaits_packet;  /* For EVENT_FIRST_PACKET. */
    uint64_t stop_by_ns; /* Once it is stopping: when its links' time is up. */
    int64_t since_ms;

    struct timer review;
    bool may_have_superseded; /* Sessions, since its server or its pool changed. */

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
    const char *offload_obstacle; /* As last logged. */
    struct bucket warnings;
    struct resume_slot *resume_slot; /* May be NULL. */
    struct strangers strangers;
    struct screen *screen; /* Under --offload, while strangers are many. */

    struct holding *holding; /* See engine/scarcity.h. */
    struct list in_holding;
    struct list unproven; /* The live sessions that are not proven, oldest first. */
    size_t unproven_count;

    struct traffic traffic[DIRECTIONS];
    struct backend backend_slots[SERVERS_MAX];
};

/* Counts datagrams that the kernel dropped before they could be read. */
void shard_count_overflow(struct shard *shard, enum direction direction, uint32_t count);
/* Adds to its counts, and its sessions', what the kernel has forwarded or screened. */
void shard_collect(struct shard *shard);
/* Whether a warning that outsiders can provoke may be logged now. */
bool shard_may_warn(struct shard *shard);
/* Makes it the one in use, also in what the protocol sees. */
void shard_use_backend(struct shard *shard, struct backend *backend);
/* The port of the server's range that this client's port leads to. */
struct addr shard_server_for(const struct backend *backend, const struct peer *peer);
/* Whether its servers' health is kept up to date, idle or not. */
bool shard_watches_servers(const struct shard *shard);
/* Whether a probe that goes unanswered says anything about its servers. */
bool shard_trusts_probes(const struct shard *shard);
/* Has its sessions reviewed within a second. */
void shard_keep_reviewing(struct shard *shard);
/* The same, as soon as this event is over. */
void shard_review_now(struct shard *shard);
