/* One client on one route. All of it belongs to the route's worker. */
#pragma once

#include "base/limiter.h"
#include "netem/link.h"
#include "relay/route.h"

enum session_state {
    SESSION_LIVE,
    SESSION_ENDED, /* Draining its link, or lingering to turn its client away. */
    SESSION_GONE,  /* Only its memory is left, until the round ends. */
};

/* Only a session with an emulated link has this. */
struct session_links {
    struct link *link[DIRECTIONS];
    uint64_t offered[DIRECTIONS];
    bool own[DIRECTIONS]; /* Set for this session, so the route's changes pass it by. */
};

/* What each datagram touches comes first. */
struct session {
    struct table_node node;
    struct protocol_session view;
    struct route *route;
    struct watch upstream; /* The addressing's, as are `lease`, `overflow` and `read_round`. */
    struct session_links *links;
    uint64_t active_ns;
    uint64_t waiting_ns; /* Since when the server owes an answer, or 0. */
    uint64_t retried_ns; /* When the client first sent again after that; older if it has not. */
    uint64_t alarm_ns;
    uint32_t read_round;
    uint8_t state;
    uint8_t listed_trust;
    uint8_t evictable_as; /* While `evictable` is linked. */
    bool announced : 1;
    bool findable : 1;
    bool connected : 1;
    bool counted : 1; /* Toward its household's cap. */
    bool named : 1;
    bool banned : 1;
    bool keeps_port : 1;
    bool in_burst : 1;
    bool may_have_overflowed : 1; /* Since the kernel's drops were last counted. */
    struct session_counts counts[DIRECTIONS];

    struct bucket rate;
    struct alarm alarm;
    union {
        struct list by_age;
        struct deferred_free deferred_free;
    };
    struct list evictable;
    struct lease *lease;
    struct session_flows *flows; /* Once it has been handed to the kernel. */
    uint64_t born_ns;
    uint64_t ordinal; /* On its route; its seed follows from it. */
    uint32_t overflow;
    struct addr server;
};

enum ending {
    END_TIMEOUT,
    END_REFUSED,
    END_SUPERSEDED,
    END_EVICTED,
    END_KICKED,
    END_BANNED,
    END_STOPPED,
    END_BY_PROTOCOL,
};

/* On failure, returns NULL and says why. */
struct session *session_open(struct route *route, const struct peer *peer, enum trust trust,
                             enum drop *why);
/*
 * Ends it: what its link holds still arrives, and then it is gone. Not from inside a protocol's
 * call. `detail` replaces the ending's own name in the log; it may be NULL.
 */
void session_end(struct session *session, enum ending ending, const char *detail);
/* Frees its place at once, dropping what its link holds. It must have ended. */
void session_discard(struct session *session);
/* Lets its client be a newcomer again. It must have ended. */
void session_forget(struct session *session);
/* Call it after anything that may have changed a deadline, the standing or what is queued. */
void session_settle(struct session *session);

/* Notes that a datagram went up at this time. */
void session_await_answer(struct session *session, uint64_t sent_ns);
/* Whether the server has owed it an answer for seconds. */
bool session_is_unanswered(const struct session *session);
/* The same, although its client has asked again: a last acknowledgement needs no answer. */
bool session_retries_in_vain(const struct session *session);
/* Whether a new session would go to another server, or draw from another pool. */
bool session_is_superseded(const struct session *session);

bool session_obey(struct session *session, const struct order *order);
/* `out` must be zeroed. */
void session_describe(const struct session *session, struct session_info *out);
