/* What the parts of the DDNet protocol keep for a route and for a session. */
#pragma once

#include "base/limiter.h"
#include "base/list.h"
#include "games/common/reply_limit.h"
#include "games/context.h"
#include "games/ddnet/handshake/flood.h"
#include "games/ddnet/hub/spectator.h"
#include "games/ddnet/listing/queries.h"
#include "games/ddnet/rules/search.h"
#include "games/ddnet/settings.h"
#include "games/ddnet/stream/stream.h"
#include "games/ddnet/wire/token_tail.h"

/* Is told in place of the log and the player, where there is neither. */
struct rule_observer {
    void (*hit)(struct protocol_context *ctx, const struct rule *rule);
    void (*gave_up)(struct protocol_context *ctx, const struct rule *rule, const char *warning);
};

struct ddnet_route {
    struct ddnet_queries queries;  /* First, as listing/queries.h asks. */
    struct ddnet_listing *listing; /* NULL until it first registers. */

    bool strict;               /* Whatever is not read, and 0.7 unless allowed, is turned away. */
    bool carries_another_game; /* By the last answer to a client that is not a player. */
    struct list players;
    struct ddnet_flood flood;

    bool ruled[DIRECTIONS][DDNET_KINDS_MAX];
    bool has_changing_rule;
    struct searcher searcher;
    const struct rule_observer *observer; /* NULL but in a rehearsal. */
    struct bucket match_warnings;

    struct reply_limit refusals;
    bool warned_of_login;
};

/* The values of the enums here are saved. */
enum ddnet_dialect {
    DDNET_DIALECT_TOKEN,
    DDNET_DIALECT_TOKENLESS, /* Passes untouched. */
    DDNET_DIALECT_SIXUP,
};

struct ddnet_naming {
    char granted[GAME_NAME_MAX + 1];
    char shown[GAME_NAME_MAX + 1]; /* What the server has; it may ignore a rename. */
    uint8_t *request;              /* The client's last CL_STARTINFO or CL_CHANGEINFO. */
    size_t request_len;
    const struct ddnet_wire *request_wire; /* It outlasts a change of dialect. */
    bool claimed; /* Whether `granted` is the name table's answer to that request. */
    bool started; /* CL_STARTINFO has come, which counts once for each map. */
    struct bucket renames;
    unsigned attempts_left; /* At making the server take a name that the client never asked for. */
    uint64_t attempt_ns;
};

struct ddnet_staff {
    enum { DDNET_LOGGED_OUT, DDNET_LEVEL_COMES_NEXT, DDNET_LOGGED_IN } login;
    char role[RCON_ROLE_NAME_MAX + 1]; /* Empty if the server's line was not understood. */
    enum level level;                  /* The role's, under the route's settings. */
    bool level_is_local;
    char key[LOGIN_MAX + 1];   /* The login that the server confirmed; empty if there is none. */
    char tried[LOGIN_MAX + 1]; /* That of all unanswered attempts; empty if they differ. */
    uint64_t attempts;         /* How many those are. */
    uint16_t logins;           /* Tells a reply that is meant for an earlier login. */
    uint64_t offered;          /* A bit for each command that the client completes. */
    struct bucket commands;
};

/* The one try at the fallback that a player gets in each outage. */
struct ddnet_evacuation {
    uint64_t down_since_ns; /* Tells the outages apart. */
    uint64_t until_ns;
    char refusal[48]; /* Why the fallback does not take the player, or empty. */
};

struct ddnet_travel {
    struct ddnet_spectator spectator;
    size_t portal; /* One more than the index of the portal that the tuning marks, or 0. */
    bool arrived;  /* That is news in the packet at hand. */
    struct bucket moves;
    uint16_t port; /* Of the last redirect. */
    uint64_t leaving_until_ns;
    struct ddnet_evacuation evacuation;
};

/* Which foreign handshakes the server has answered while the connection was open. */
struct ddnet_takeover {
    bool tokenless_answered;
    bool sixup_answered;
    bool sixup_contests; /* The old connection has been silent since. */
    uint32_t sixup_tokens[DIRECTIONS];
};

/* The handshake with the server, on behalf of a client that has echoed a cookie. */
struct ddnet_introduction {
    enum { DDNET_INTRODUCED, DDNET_ASKING, DDNET_CONFIRMING } step;
    bool awaits_offer;       /* A CONNECT has gone out since the last ACCEPT. */
    bool client_asked_again; /* Or someone did in its name. */
    uint64_t began_ns;
    uint64_t retry_ns;
    struct ddnet_backlog held; /* The client's datagrams, until the server's token is known. */
};

/* Numbers the different names, or clans, that a client asks for. */
struct ddnet_request_count {
    uint64_t count;
    char last[GAME_NAME_MAX + 1];
};

/* What the rules keep for a player. It outlasts a rejoin. */
struct ddnet_conduct {
    struct rule_memory *memories;
    struct ddnet_request_count names;
    struct ddnet_request_count clans;
    int64_t silenced_until_ms; /* While a rule's mute is on its way, or if it cannot be stored. */
    struct bucket lengthenings;
    bool is_kicked; /* The command is on its way, and nothing more of theirs passes. */
};

/* Another game's session has none. */
struct ddnet_player {
    struct list node;
    const struct protocol_session *session;
    enum ddnet_dialect dialect;
    const struct ddnet_wire *wire;

    uint32_t
        tokens[DIRECTIONS]; /* On the packets that go that way. A 0.6 server has one for both. */
    uint32_t offered_token; /* In the last CONNECTACCEPT; in force once the client echoes it. */
    uint32_t issued_token;  /* The cookie that the client sends in place of tokens[UP]. */
    bool translates_token;  /* The client holds issued_token, which the server does not know. */
    bool has_offer;
    bool online;
    bool rejoined;
    bool is_cut_off; /* A crash has lost what it needs to go on, so the client is to rejoin. */
    struct ddnet_token_tail tails[DIRECTIONS]; /* Of `tokens`, while 0.6 is translated. */
    struct ddnet_introduction introduction;
    struct ddnet_takeover takeover;
    uint64_t heard_ns[DIRECTIONS]; /* The last packet of the connection that went that way. */
    struct ddnet_stream streams[DIRECTIONS];

    int32_t version;
    bool is_server_ddnet; /* It has sent its capabilities, as Teeworlds' own never does. */
    bool loading;         /* A client shows no chat until it has entered the game. */
    struct ddnet_backlog held_chat; /* Until then. */
    int32_t game_id;                /* Negative while it is not known. */
    int64_t muted_until_ms;
    int64_t unlisted_mute_until_ms; /* Of a mute from before a crash, until the table has it. */
    struct ddnet_naming naming;
    struct ddnet_conduct conduct;
    struct ddnet_staff staff;
    struct ddnet_travel travel;

    struct bucket reminders; /* Of a mute, or of the reason for which it was closed. */
    char *disconnect_reason;
    uint64_t recorded[2]; /* Tell whether the record for a crash is out of date. */
};

static inline struct ddnet_route *ddnet_route_of(const struct protocol_context *ctx)
{
    return ctx->route->state;
}

static inline struct ddnet_player *ddnet_player_of(const struct protocol_context *ctx)
{
    return ctx->session->state;
}
