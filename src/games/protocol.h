/*
 * What a game fills in to teach midlane its traffic. A protocol touches no socket and no clock:
 * bytes and time come in as arguments, and it acts through the context of games/context.h. All
 * calls for one route and its sessions come from one thread, and none is made inside another.
 * Any function may be NULL.
 */
#pragma once

#include "games/common/probe.h"
#include "games/context.h"
#include "games/fast_path.h"
#include "games/screen.h"
#include "model/command.h"
#include "model/info.h"
#include "model/route_spec.h"
#include "moderation/sanction.h"

struct saved;

/* Why the relay turns a newcomer away. */
struct refusal {
    /*
     * DROP_BANNED, DROP_SESSION_CAP, DROP_IP_CAP or DROP_DRAINING. On a route with a `deny_reason`
     * also DROP_NOT_ALLOWED, for a datagram that `admit` has not seen.
     */
    enum drop reason;
    const struct sanction *ban; /* For DROP_BANNED. */
};

enum order_kind {
    ORDER_KICK,       /* Close both sides and show `reason`. The relay then ends the session. */
    ORDER_BAN,        /* The same, for `ban`. */
    ORDER_STOP,       /* The same, because midlane or the route stops. */
    ORDER_CHECK_MUTE, /* A mute that covers this client was made, changed or lifted. */
    ORDER_MOVE,       /* Send the player to `port`, which is `destination`'s and answers. */
    ORDER_EVACUATE, /* The server is down. True while the session is to be left to the protocol. */
    ORDER_RENAME,   /* Another instance holds this player's name: claim again. */
};

struct order {
    enum order_kind kind;
    const char *reason; /* Never NULL; may be empty. */
    const struct sanction *ban;
    enum level level; /* Of the staff behind it. A player at a higher one is spared. */
    const char *destination;
    uint16_t port;
    bool evacuates; /* Of ORDER_MOVE, as in its command. It is given only while the server is down.
                     */
    /* For ORDER_EVACUATE, which is repeated each second. */
    uint64_t down_since_ns;
    bool may_wait; /* The server may yet return, so a player who cannot be moved is to stay. */
};

struct protocol {
    /* Whether sessions outlive a refused port, as while a server restarts. */
    bool outlives_refusal;
    /* Whether sessions that open and close are logged only at debug level. */
    bool quiet_sessions;
    /* How to ask a server whether it is up. May be NULL. */
    const struct probe_format *probe;
    /* Whether it sets wants_probe by itself, so that probes alone decide the server's health. */
    bool keeps_probing;

    /* Calls for a route: ctx->session is NULL. */

    /* Sets ctx->route->state, and sends nothing yet. Fails only for lack of memory. */
    bool (*route_open)(struct protocol_context *ctx);
    /* ctx->route->spec or ->server has changed; the old spec is freed after this call. */
    void (*route_changed)(struct protocol_context *ctx);
    /* The route's last chance to send, after its sessions' ORDER_STOP. */
    void (*route_stop)(struct protocol_context *ctx);
    /* Frees the state, after every session's. Sends nothing. */
    void (*route_close)(struct protocol_context *ctx);
    /* The route's deadline has passed, and was reset to NEVER. */
    void (*route_wake)(struct protocol_context *ctx);
    /* For the server in use, in place of probe_step() and probe_is_answer(). It asks by itself. */
    enum probe_result (*probe_step)(struct protocol_context *ctx, struct probe *probe);
    /* `news` says that the server's health has changed. */
    void (*probed)(struct protocol_context *ctx, enum probe_result result, bool news);
    /* The server's answer to protocol_ask_server(). Returns whether it is as good as a probe's. */
    bool (*answer)(struct protocol_context *ctx, const uint8_t *data, size_t len);
    /* The result of protocol_resolve(); addrs is NULL if the name did not resolve. */
    void (*resolved)(struct protocol_context *ctx, size_t slot, const struct host_addrs *addrs);
    /* The result of protocol_post(). */
    void (*posted)(struct protocol_context *ctx, size_t slot, const struct post_result *result);
    /* Why `fast_path` lets nothing of this route go, as a constant; or NULL. It changes nothing. */
    const char *(*fast_obstacle)(struct protocol_context *ctx);
    /* Fills in `info`, which starts zeroed, and does nothing else. */
    void (*describe_listing)(struct protocol_context *ctx, struct listing_info *info);
    /* Saves or restores its state, and sends nothing. After route_open, and before any session. */
    void (*route_keep)(struct protocol_context *ctx, struct saved *saved);
    /*
     * Every datagram from ctx->peer, before sessions, bans, `allow` and limits, as a master's
     * challenge needs. DROP_NONE lets it go on, and must leave all as it was.
     */
    enum drop (*intercept)(struct protocol_context *ctx, const uint8_t *data, size_t len);

    /*
     * A datagram from ctx->peer, who has no session. DROP_NONE opens one with *trust (preset to
     * TRUST_UNKNOWN), and the datagram then takes the usual path through `datagram`. `ban` is
     * the ban on that address, or NULL; a banned address never gets a session.
     */
    enum drop (*admit)(struct protocol_context *ctx, const uint8_t *data, size_t len,
                       const struct sanction *ban, enum trust *trust);
    /*
     * Fills in `policy`, which starts zeroed, for the kernel's stand-in for `intercept` and
     * `admit`. It is asked four times a second during a flood. With those but not this, nothing is
     * screened.
     */
    void (*screen)(struct protocol_context *ctx, struct screen_policy *policy);
    /* The relay turns a newcomer's datagram away: a chance to tell ctx->peer why. */
    void (*refuse)(struct protocol_context *ctx, const uint8_t *data, size_t len,
                   const struct refusal *refusal);

    /* Calls for a session. Its state starts as NULL, so a session that needs none costs nothing. */

    /* DROP_NONE forwards it as it is, unless protocol_replace() was called. */
    enum drop (*datagram)(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len);
    /*
     * Says what the kernel may forward in each direction without `datagram`, and changes nothing.
     * `paths` starts zeroed, which is FAST_NONE. Without this function that is nothing, or all if
     * there is no `datagram` either.
     *
     * Under --offload it is asked after each of the session's events. A direction whose answer has
     * changed is withdrawn before the event's datagrams leave, and published once they have left.
     */
    void (*fast_path)(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS]);
    /* The session's deadline has passed, and was reset to NEVER. */
    void (*wake)(struct protocol_context *ctx);
    /* Returns false if this session's protocol cannot do that. */
    bool (*obey)(struct protocol_context *ctx, const struct order *order);
    /* The result of a command that this session submitted. */
    void (*reply)(struct protocol_context *ctx, const struct command *command,
                  const struct command_result *result);
    /*
     * A client's datagram for a session that has ended and lingers (see linger_ms). May repeat a
     * goodbye. Returns true if the client is starting afresh, and is to be a newcomer again.
     */
    bool (*after_end)(struct protocol_context *ctx, const uint8_t *data, size_t len);
    /* Sets info->protocol (preset to "raw"), info->abilities and info->name. */
    void (*describe)(const struct protocol_session *session, struct session_info *info);
    /* Saves or restores all of its state, and sends nothing. `close` follows even on failure. */
    void (*keep)(struct protocol_context *ctx, struct saved *saved);
    /*
     * The same for the little that it needs after a crash, in at most RESUME_STATE_BYTES. It is
     * saved again, before the event's datagrams leave, after protocol_resume_state_changed().
     */
    void (*keep_for_crash)(struct protocol_context *ctx, struct saved *saved);
    /* Once the route and all its sessions are restored. It may send, and end the session. */
    void (*resume)(struct protocol_context *ctx, bool crashed);
    /* Frees the state. Sends nothing. The relay frees the session's name itself, when it ends. */
    void (*close)(struct protocol_context *ctx);
};

/* Its `fast_path`, or what holds without one. */
static inline void protocol_declare(const struct protocol *protocol, struct protocol_context *ctx,
                                    struct fast_path paths[DIRECTIONS])
{
    paths[UP] = paths[DOWN] = (struct fast_path){ .classifier = FAST_NONE };
    if (protocol->fast_path)
        protocol->fast_path(ctx, paths);
    else if (!protocol->datagram)
        paths[UP].classifier = paths[DOWN].classifier = FAST_ALL;
}

/* The same for its `fast_obstacle`. */
static inline const char *protocol_obstacle(const struct protocol *protocol,
                                            struct protocol_context *ctx)
{
    if (protocol->datagram && !protocol->fast_path)
        return "its protocol reads every datagram (--protocol raw does not)";
    return protocol->fast_obstacle ? protocol->fast_obstacle(ctx) : NULL;
}
