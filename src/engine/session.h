/*
 * One client on one route. While an event is handled, code only marks what is to become of a
 * session; engine/lifecycle.h acts on that when the event is over. So no call frees one.
 */
#pragma once

#include "engine/shard.h"

enum session_state {
    SESSION_LIVE,
    SESSION_ENDING, /* Marked to end when this event is over. */
    SESSION_ENDED,  /* Draining its link, or lingering to turn its client away. */
    SESSION_GONE,   /* Only its memory is left, until the round ends. */
};

/* These are saved by number. */
enum ending {
    END_TIMEOUT,
    END_REFUSED,
    END_SUPERSEDED,
    END_SERVER_DOWN,
    END_EVICTED,
    END_KICKED,
    END_BANNED,
    END_STOPPED,
    END_BY_PROTOCOL,
};

/* Only a session with an emulated or a named link has this. */
struct session_links {
    struct link *link[DIRECTIONS];
    bool own[DIRECTIONS];     /* Set for this session, so the route's changes pass it by. */
    bool joined;              /* Its process chose the named link, whatever its address. */
    struct link_tally *named; /* NULL unless it is on a named link. */
    uint64_t ordinal;         /* On that link. */
};

/* What each datagram touches comes first. */
struct session {
    struct table_node node;
    struct protocol_session view;
    struct shard *shard;
    struct backend *backend; /* NULL once the route has given that server up. */
    struct session_links *links;
    uint64_t active_ns;
    uint64_t waiting_ns; /* Since when the server owes an answer, or 0. */
    uint64_t retried_ns; /* When the client first sent again after that; older if it has not. */
    uint64_t timer_ns;
    struct resume_slot *resume_slot; /* NULL unless it has a record. See engine/resume.h. */
    uint64_t resume_heard_ns;        /* active_ns, as its record has it. */
    uint8_t state;
    uint8_t ending; /* Unless it is live. */
    uint8_t listed_trust;
    uint8_t evictable_as; /* While `evictable` is linked. */
    bool announced : 1;
    bool findable : 1;
    bool connected : 1;
    bool pooled : 1;
    bool proven : 1; /* session_is_proven(), as last acted on. */
    bool holds_socket : 1;
    bool counted : 1; /* Under its source prefix. */
    bool counted_proven : 1;
    bool named : 1;
    bool returning : 1;  /* A player's from an earlier process, and not resumed yet. */
    bool unrecorded : 1; /* It is due a record, and has none. */
    bool offloaded : 1;
    bool path_narrowed : 1; /* Since its way through the kernel was looked up. */
    struct session_counts counts[DIRECTIONS];
    uint64_t
        numbered[DIRECTIONS]; /* Datagrams that have come to the link, or to where it would be. */

    struct bucket rate;
    struct timer timer;
    union {
        struct list by_age;
        struct deferred_free deferred_free;
    };
    struct list evictable;
    struct list unproven;
    struct list in_prefix;       /* While it is counted there, and awaits its first answer. */
    struct session_flows *flows; /* Once it has been handed to the kernel. */
    const char *end_detail;
    uint64_t born_ns;
    int64_t since_ms; /* The same by the wall clock; 0 until somebody asks. */
    uint64_t ordinal; /* Among those on no named link; its seed follows from it. */
    struct addr server;
    uint64_t socket[]; /* The transport's. */
};

/* How long a server may owe a session an answer. */
struct patience {
    uint64_t first_answer_ns;
    uint64_t later_answer_ns;
    uint64_t retry_answer_ns; /* From when the client asked again. */
};

/* For judging one session by itself. */
extern const struct patience session_patience;

/* The body may end `each`, but no other session. */
#define SESSION_EACH(each, shard)                                                                  \
    for (struct session *each = session_after((shard), NULL), *each##_next;                        \
         each && (each##_next = session_after((shard), each), true); each = each##_next)

/* Whether it is a player's. Where the protocol cannot tell, the server's answer says so. */
static inline bool session_is_proven(const struct session *session)
{
    return session->view.trust == TRUST_PROVEN ||
           (session->view.trust == TRUST_UNKNOWN && session->counts[DOWN].received > 0);
}

/* Oldest first, from NULL to NULL. */
struct session *session_after(const struct shard *shard, const struct session *session);

/* Marks it to end, unless it has. `detail` is NULL, or a constant to log for the ending's name. */
void session_end(struct session *session, enum ending ending, const char *detail);
/* Lets its client be a newcomer again. It must have ended. */
void session_forget(struct session *session);
/* Sets `backend` by its `server`. */
void session_find_backend(struct session *session);

/* Adds what the kernel has forwarded to its counts and times. */
void session_collect(struct session *session);
/*
 * The one notice to the kernel's forwarding, which stops at once and is decided afresh when this
 * round's datagrams have left. It makes no system call and is safe anywhere. An event of the
 * session needs none, since lifecycle_settle() compares its needs with what the kernel does.
 */
void session_needs_changed(struct session *session);

/* Notes that a datagram went up at this time. */
void session_await_answer(struct session *session, uint64_t sent_ns);
/* Whether the server has owed it an answer for seconds. */
bool session_is_unanswered(const struct session *session);
/* The same, although its client has asked again: a last acknowledgement needs no answer. */
bool session_retries_in_vain(const struct session *session, const struct patience *patience);
/* Whether its server, or the pool of its source address, is the route's no more. */
bool session_is_superseded(const struct session *session);
