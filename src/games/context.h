/*
 * What a protocol sees of the relay, and all that it can do. Valid for the length of one call.
 *
 * An interface that the layer above implements, in engine/context.c. The linker binds it: there is
 * one engine, so a table of functions would only add an indirect call to the packet path.
 */
#pragma once

#include "base/addr.h"
#include "base/log.h"
#include "games/common/cookie_hash.h"
#include "model/command.h"
#include "model/event.h"
#include "model/input.h"
#include "model/route_spec.h"
#include "moderation/names.h"
#include "moderation/sanction.h"

struct post;
struct post_result;

/* How firmly a session holds its place when the route is full. */
enum trust {
    TRUST_QUERY,     /* Gives way to any newcomer, and is logged only at debug level. */
    TRUST_HANDSHAKE, /* Its address is unproven: gives way to any newcomer but a query. */
    TRUST_UNKNOWN,   /* Gives way once the server has left it unanswered for seconds. */
    TRUST_PROVEN,    /* Never gives way. */
};

/* The protocol writes what comes before `spec`; the rest is the relay's. */
struct protocol_route {
    void *state;
    uint64_t deadline_ns;
    bool wants_probe; /* Set in route_wake, it has the server probed when that returns. */
    /* While it is set, a server that falls silent is probed, and `probed` hears of its health. */
    bool wants_watch;
    bool intercepts; /* Whether `intercept` is called. */
    bool knows_server_room;
    uint32_t server_room;    /* For how many more players, by its last answer. */
    bool answers_handshakes; /* With a cookie, so the kernel may do the same. */
    bool flooded;            /* With handshakes that nobody finishes. */
    uint64_t floods;         /* How many have begun. */
    uint64_t cookies_sent;   /* Without the kernel's. */
    bool screen_is_stale;    /* Has `screen` asked again before this call's datagrams leave. */
    const struct route_spec *spec;
    struct cookie_key cookie_key;
    uint64_t kernel_handshakes; /* How many the kernel has answered with a cookie. Only grows. */
    bool draining;
    struct addr listen;
    struct addr server;
    bool pooled;                  /* Whether each client IP has a source address of its own. */
    bool records_inputs;          /* Whether protocol_record_input() leads anywhere. */
    void *auto_states[GAMES_MAX]; /* games/auto.c keeps each game's `state` here. */
};

/* The protocol writes the first five; the relay acts on them when the call returns. */
struct protocol_session {
    void *state;
    uint64_t deadline_ns;
    enum trust trust;
    /* The silence that ends the session, where less than the route's timeout; 0 for that. */
    uint32_t timeout_ms;
    /* Once ended, it keeps turning its client away until that has been silent for this long. */
    uint32_t linger_ms;
    uint64_t id;
    struct peer peer;
    struct addr source; /* What the server sees. */
    uint8_t auto_place; /* games/auto.c notes here which game has claimed it. */
    bool resume_state_changed;
};

struct protocol_context {
    struct protocol_route *route;
    struct protocol_session *session; /* NULL in a call for a route. */
    const struct peer *peer;          /* The client, or the newcomer; otherwise NULL. */
    uint64_t now_ns;
    int64_t unix_ms;
};

/* Every function that sends copies the bytes, and they leave in the order of the calls. */

/* A datagram of the protocol's own on this session. Downward, it suffers the link. */
void protocol_send(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                   size_t len);
/*
 * In `datagram`, once at most, before returning DROP_NONE: sends this in its place. `rewritten`
 * says that its messages differ, not only their numbers.
 */
void protocol_replace(struct protocol_context *ctx, const uint8_t *data, size_t len,
                      bool rewritten);
bool protocol_has_replaced(struct protocol_context *ctx);
/* Before protocol_replace(): tells watchers that the message at this place, from 0, is left out. */
void protocol_note_withheld(struct protocol_context *ctx, size_t place);
/*
 * Takes up a datagram that the protocol has held back, as one of its own. `judge` deals with it as
 * `datagram` does with any other.
 */
void protocol_release(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                      size_t len,
                      enum drop (*judge)(struct protocol_context *ctx, enum direction direction,
                                         const uint8_t *data, size_t len));
/* From the listening socket, to anyone, past the link. */
void protocol_send_public(struct protocol_context *ctx, const struct peer *to, const uint8_t *data,
                          size_t len);
/* To the server, from a socket of the route's own. Its replies go to `answer`. */
void protocol_ask_server(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* Looks a name up in the background; `resolved` follows with the same slot, unless this fails. */
bool protocol_resolve(struct protocol_context *ctx, size_t slot, const struct endpoint *endpoint);
/*
 * Has an HTTP request made in the background, after the earlier ones of its slot, and frees it.
 * `posted` follows with the same slot, unless this fails or it is a farewell.
 */
bool protocol_post(struct protocol_context *ctx, size_t slot, struct post *post);

/*
 * Withdraws a session's fast paths at once; `fast_path` is asked again when all is sent. It may be
 * any session of the route that is not closed. protocol_send() does this for its own.
 */
void protocol_needs_changed(struct protocol_session *session);
/* When the kernel last forwarded one of this session's datagrams, to 10 ms; 0 for never. */
uint64_t protocol_kernel_forwarded_ns(struct protocol_context *ctx, enum direction direction);

/*
 * Ends the session when this call returns; what was sent or forwarded still arrives. The reason is
 * a string constant, for the log.
 */
void protocol_end(struct protocol_context *ctx, const char *reason);
void protocol_emit(struct protocol_context *ctx, enum event_kind kind, const char *text,
                   uint16_t port);
/* `reply` follows if the session still lives. False if the control thread has fallen behind. */
bool protocol_submit(struct protocol_context *ctx, const struct command *command);
/* These four take a short mutex, so they are not for every datagram. */
bool protocol_find_mute(struct protocol_context *ctx, enum level level, struct sanction *out);
/* As names_claim(), for this session. */
bool protocol_claim_name(struct protocol_context *ctx, const char *wanted, bool unconfirmed,
                         char granted[GAME_NAME_MAX + 1]);
/* As names_put_back(), for this session. */
bool protocol_put_name_back(struct protocol_context *ctx, const char *wanted, const char *granted,
                            const char *shown);
/* As names_would_grant(), for this session. */
bool protocol_name_is_free(struct protocol_context *ctx, const char *wanted);
/* The relay fills in the addresses. */
void protocol_record_input(struct protocol_context *ctx, struct player_input *input);
/* Brings the route's deadline forward. route_wake must ask again for all that is still to come. */
static inline void protocol_wake_route_by(struct protocol_context *ctx, uint64_t deadline_ns)
{
    ctx->route->deadline_ns = MIN(ctx->route->deadline_ns, deadline_ns);
}
enum { RESUME_STATE_BYTES = 512 };
/* What `keep_for_crash` would save is no longer what it saved. */
static inline void protocol_resume_state_changed(struct protocol_context *ctx)
{
    ctx->session->resume_state_changed = true;
}
/* Unpredictable, for challenges. */
uint64_t protocol_random(struct protocol_context *ctx);

/* As log_at(); the relay adds `client`, if there is one, and `route` after the fields given. */
#define protocol_log(ctx, level, ...) PROTOCOL_LOG_FIELDS(ctx, level, __VA_ARGS__, FIELD_END)
#define PROTOCOL_LOG_FIELDS(ctx, level, message, ...)                                              \
    (log_wants(level)                                                                              \
         ? protocol_log_line((ctx), (level), (message), (const struct log_field[]){ __VA_ARGS__ }) \
         : (void)0)
void protocol_log_line(struct protocol_context *ctx, enum log_level level, const char *message,
                       const struct log_field *fields);
