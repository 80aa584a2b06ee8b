/*
 * What staff can ask for. A command's row says how HTTP, `midlane ctl` and a game's console spell
 * it; they fill in a struct command, and control/commands.c carries it out. For any thread.
 */
#pragma once

#include "base/error.h"
#include "base/lengths.h"
#include "base/span.h"
#include "model/found.h"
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
    RIGHT_BANS = 1 << 6,   /* To list bans, mutes and the history. */
    RIGHT_RANGES = 1 << 7, /* To aim at more than a /24 or a /48. */
};

enum command_kind {
    COMMAND_SESSIONS,
    COMMAND_FIND,
    COMMAND_SANCTIONS,
    COMMAND_HISTORY,
    COMMAND_KICK,
    COMMAND_MOVE,
    COMMAND_BAN,
    COMMAND_UNBAN,
    COMMAND_MUTE,
    COMMAND_UNMUTE,
    COMMAND_SET_LINK, /* Of a session if one is named, or else of the route. */
    COMMAND_RESTORE_LINK,
    COMMAND_REBIND,
    COMMAND_DRAIN,
    COMMAND_UNDRAIN,
    COMMAND_KINDS,
};

/* What follows the target, in this order. */
enum command_argument {
    TAKES_DESTINATION = 1 << 0,
    TAKES_MINUTES = 1 << 1, /* A duration, in the unit that a console takes it in. */
    TAKES_SECONDS = 1 << 2,
    TAKES_DURATION = TAKES_MINUTES | TAKES_SECONDS,
    TAKES_REASON = 1 << 3,
    TAKES_HTTP_REASON = 1 << 4, /* A reason that only a body can give. */
    TAKES_LINK = 1 << 5,
    TAKES_REBIND = 1 << 6,
    TAKES_NAME = 1 << 7,   /* All the rest, to search for. */
    TAKES_SEARCH = 1 << 8, /* A word to search for and a page, either of which may be left out. */
};

enum { CONSOLE_FORMS = 2 };

struct console_form {
    const char *name;
    /* AT_ID is the address of the game's player. A name goes into the command's `search`. */
    enum { AT_NOBODY, AT_IP, AT_ID, AT_IP_OR_NAME } target;
    const char *help;
};

struct command_type {
    const char *name; /* In the log, between instances and for ctl. */
    unsigned takes;   /* Of enum command_argument. */
    const char *done; /* Words a success, with {who}, {target}, {players}, {term}, {destination}. */
    bool shared;      /* Aimed at a range with no route, it reaches the other instances too. */

    /*
     * POST answers with the number of sessions reached, and may take its time. PUT and DELETE end
     * at once, and answer with their target. Lists and sanctions have handlers of their own.
     */
    const char *method;
    const char *route_path;
    const char *session_path;
    const char *ctl_help; /* NULL where ctl has a subcommand of its own for it. */

    unsigned right; /* An enum rcon_right. */
    struct console_form console[CONSOLE_FORMS];
};

extern const struct command_type command_types[COMMAND_KINDS];

/* The sessions that meet every condition given; a zeroed selector takes all. */
struct selector {
    char route[ROUTE_NAME_MAX + 1];
    uint64_t session_id;
    bool has_range;
    struct span range;
};

struct command {
    enum command_kind kind;
    /*
     * A ban or mute holds on this range and route. With no route, it is lifted on every one.
     * A range that is no CIDR has a sanction on each of its CIDRs, made and lifted together.
     */
    struct selector target;
    uint64_t sanction_id; /* Lifts this sanction, in place of the target's. */
    char by[ACTOR_MAX + 1];
    char login[LOGIN_MAX + 1];       /* Of the remote console, once the server has confirmed it. */
    enum level level;                /* A rule gives LEVEL_RULE. */
    char origin[ROUTE_NAME_MAX + 1]; /* The route on whose console it was given, if on one here. */
    bool relayed;                    /* Another instance passed it on, and reports the whole. */
    uint64_t question;               /* If not 0, that instance waits for the outcome under it. */
    struct addr caller;              /* Over HTTP. */
    char reason[REASON_MAX + 1];
    char destination[ROUTE_NAME_MAX + 1];
    bool evacuates;          /* A move that is void once the session's own server answers again. */
    int64_t duration_ms;     /* 0 until lifted. */
    struct link_change link; /* Borrowed, so not for a protocol to submit. */
    enum rebind rebind;
    char search[SEARCH_MAX + 1]; /* What a list is narrowed to; empty for all. */
    bool hides_addresses;        /* From the caller, who then cannot search them either. */
    uint32_t page;               /* Of a console's list, from 1; 0 for the first too. */
    bool is_repeat; /* One CIDR of a range, passed on again for instances that read only CIDRs. */
    struct selector found; /* The address and route of the session that `target` names. */
    uint64_t tag;          /* The caller's; comes back with the result. */
};

enum command_status {
    COMMAND_DONE,
    COMMAND_NOT_FOUND,   /* No such session, route, destination or sanction. */
    COMMAND_UNSUPPORTED, /* The session's protocol cannot do that. */
    COMMAND_UNREACHABLE, /* The destination does not answer. */
    COMMAND_FAILED,      /* The disk, memory or a full table. */
    COMMAND_OUTRANKED,   /* By a player or a sanction. The error names no address. */
};

/* Why a destination would turn a player away, who would so lose the game that they have. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_DRAINING,
    OBSTACLE_FULL,
    OBSTACLE_IP_CAP,
    OBSTACLE_BANNED,
    OBSTACLE_DENIED,
    OBSTACLE_OUT_OF_REACH,
    OBSTACLE_DIALECT,
};

/* Valid only during the call that hands it over. */
struct command_result {
    enum command_status status;
    struct error error;     /* Why, unless COMMAND_DONE. */
    enum obstacle obstacle; /* For a move that reached nobody. */
    size_t count;           /* Sessions reached, or sanctions lifted. */
    bool shared;            /* Passed on to the other instances too. */
    size_t elsewhere;       /* Of `count`, those on other instances. */
    size_t spared; /* Players, or sanctions not lifted, of a higher level than the command's. */
    size_t missed; /* Players whom a kick or move across instances was meant for, in vain. */
    size_t silent; /* Instances that did not say what happened there. */
    bool still_covered; /* After a lift: another sanction holds on the range, or on its start. */
    struct name_list names;            /* Of the players reached, on any instance. */
    struct sanction sanction;          /* The one just made, or the last one lifted. */
    struct sanction replaced;          /* By the one just made. Its id is 0 if there was none. */
    struct session_list sessions;      /* For COMMAND_SESSIONS, oldest first. */
    struct found_players *found;       /* For COMMAND_FIND. */
    const struct sanction **sanctions; /* For COMMAND_SANCTIONS: `count` of them, oldest first. */
    struct history_entry *history;     /* For COMMAND_HISTORY: the newest of `count`. */
};

/* A kick, move, ban or mute. */
bool command_hits_players(const struct command *command);
/* Whether the other instances are to carry it out too. */
bool command_is_shared(const struct command *command);
/* An address or a range; or a client as the lists show it, whose port is left out. */
bool command_parse_range(const char *text, struct span *range, struct error *err);

/* For staff, to follow the destination's name: "is full". */
const char *obstacle_text(enum obstacle obstacle);

struct command_text {
    char text[256];
};

/* "1 player" or "2 players" */
struct command_text command_count_text(size_t count, const char *noun);
/* "for 5 minutes", or "until lifted" if it does not end. */
struct command_text command_term_text(int64_t ms, bool ends);
/* " by admin (login ann)", or empty. `by` holds an address, and so may give way to the level. */
struct command_text command_author_text(const char *by, bool shows_by, enum level level,
                                        const char *login);
/* " 'ann' 'bob'", or empty. */
struct command_text command_names_text(const struct name_list *names);
/* "a mute until lifted by admin" */
struct command_text command_sanction_text(const struct sanction *sanction, int64_t now_ms,
                                          bool shows_by);
#define COUNT_UNKNOWN SIZE_MAX
/* The row's `done`, filled in. `target` is the caller's word for it, such as "session 7". */
struct command_text command_done_text(const struct command *command, const char *target,
                                      size_t count);
