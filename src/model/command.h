/* What staff can ask for. Rcon, the HTTP APIs and the hub only fill these in and show the result.
 */
#pragma once

#include "base/addr.h"
#include "base/error.h"
#include "base/lengths.h"
#include "model/info.h"
#include "model/scenario.h"
#include "moderation/sanction.h"

/* What a role may do. The reverse of a right (unban, unmute) comes with it. */
enum rcon_right {
    RIGHT_STATUS = 1 << 0,
    RIGHT_ADDRESSES = 1 << 1,
    RIGHT_KICK = 1 << 2,
    RIGHT_MOVE = 1 << 3,
    RIGHT_MUTE = 1 << 4,
    RIGHT_BAN = 1 << 5,
    RIGHT_BANS = 1 << 6, /* To list bans and mutes. */
};

enum command_kind {
    COMMAND_SESSIONS,
    COMMAND_SANCTIONS,
    COMMAND_KICK,
    COMMAND_MOVE,
    COMMAND_BAN,
    COMMAND_UNBAN,
    COMMAND_MUTE,
    COMMAND_UNMUTE,
    COMMAND_SET_LINK, /* Of a session if one is named, or else of the route. */
    COMMAND_RESTORE_LINK,
};

/* The sessions that meet every condition given; a zeroed selector takes all. */
struct selector {
    char route[ROUTE_NAME_MAX + 1];
    uint64_t session_id;
    bool has_range;
    struct cidr range;
};

struct command {
    enum command_kind kind;
    /*
     * For bans and mutes, the range and the route they hold on. Lifting one with no route lifts it
     * on every route. A kick or move of a range with no route reaches the other instances too.
     */
    struct selector target;
    uint64_t sanction_id; /* Lifts this sanction, in place of the target's. */
    char by[ACTOR_MAX + 1];
    char reason[REASON_MAX + 1];
    char destination[ROUTE_NAME_MAX + 1];
    int64_t duration_ms;     /* 0 until lifted. */
    struct link_change link; /* Borrowed, so not for a protocol to submit. */
    uint64_t tag;            /* The caller's; comes back with the result. */
};

enum command_status {
    COMMAND_DONE,
    COMMAND_NOT_FOUND,   /* No such session, route, destination or sanction. */
    COMMAND_UNSUPPORTED, /* The session's protocol cannot do that. */
    COMMAND_UNREACHABLE, /* The destination does not answer. */
    COMMAND_FAILED,      /* The disk, memory or a full table. */
};

/* Valid only during the call that hands it over. */
struct command_result {
    enum command_status status;
    struct error error;                /* Why, unless COMMAND_DONE. */
    size_t count;                      /* Sessions reached, or sanctions lifted. */
    bool shared;                       /* Passed on to the other instances too. */
    struct sanction sanction;          /* The one just made. */
    struct session_list sessions;      /* For COMMAND_SESSIONS, oldest first. */
    const struct sanction **sanctions; /* For COMMAND_SANCTIONS: `count` of them, oldest first. */
};

/* Such as "kick" */
const char *command_name(enum command_kind kind);
