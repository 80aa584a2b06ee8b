/* Snapshots of routes and sessions, for whoever lists them. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"
#include "model/listing.h"
#include "model/route_spec.h"
#include "model/traffic.h"
#include "moderation/level.h"

enum health { HEALTH_UNKNOWN, HEALTH_UP, HEALTH_DOWN };

/* What midlane can do with a session, or with the sessions of a route. */
enum ability {
    ABILITY_MOVE = 1 << 0,
    ABILITY_MUTE = 1 << 1,
    ABILITY_NAMES = 1 << 2,
    ABILITY_DISCONNECT = 1 << 3, /* A kick closes the client's connection and shows the reason. */
    ABILITY_MESSAGES = 1 << 4,   /* A connection's messages are decoded, even from midway. */
    /* Of routes only. */
    ABILITY_PROBE = 1 << 5,
    ABILITY_DESTINATION = 1 << 6, /* Players may be moved to it. */
};

struct session_counts {
    uint64_t received;
    uint64_t received_bytes;
    uint64_t forwarded;
    uint64_t dropped;
};

struct session_info {
    uint64_t id;
    char route[ROUTE_NAME_MAX + 1];
    struct addr client;
    struct addr source; /* What the server sees. */
    struct addr server;
    const char *protocol; /* A string constant: a game's name, or a dialect's. */
    const char *moves_as; /* With ABILITY_MOVE: the dialect that it would speak at a destination. */
    unsigned abilities;
    char name[PLAYER_NAME_MAX + 1]; /* Player's text; empty if not known. */
    enum level level;               /* At which the player is logged in to the server's console. */
    bool level_is_local;            /* Its server is not trusted beyond its own route. */
    bool passing;                   /* Only a query or an unfinished handshake. */
    bool offloaded;
    int64_t since_ms; /* Unix time. */
    uint64_t age_ns;
    uint64_t idle_ns;
    struct session_counts counts[DIRECTIONS];
    uint64_t queued[DIRECTIONS];
    struct link_spec *netem[DIRECTIONS]; /* In force now. */
    bool own_netem;                      /* Set for this session, not for its route. */
    char link_name[LINK_NAME_MAX + 1];   /* Empty unless it is on a named link. */
};

struct session_list {
    struct session_info *items;
    size_t count;
    size_t capacity;
};

struct backend_info {
    struct addr addr;
    enum health health;
    bool in_use;
    bool held_back;
    size_t sessions;
};

struct flood_info {
    bool active;
    bool cookies;      /* Whether handshakes are answered with one now. */
    uint64_t count;    /* Of floods that have begun. */
    uint64_t answered; /* Handshakes that were given a cookie, in the kernel too. */
};

struct route_info {
    uint64_t id;
    struct route_spec *spec;
    struct addr listen;                        /* With the real port, if 0 was asked for. */
    struct addr server;                        /* The one in use, as is `health`. */
    struct backend_info backends[SERVERS_MAX]; /* In the spec's order. */
    size_t backend_count;
    uint64_t seed;
    struct link_spec *netem[DIRECTIONS]; /* In force now. */
    enum health health;
    bool draining;
    struct flood_info flood;
    struct listing_info listing;
    int64_t since_ms; /* Unix time. */
    size_t sessions;
    size_t offloaded;
    size_t seated; /* In the players' queue. */
    uint64_t sessions_opened;
    struct traffic traffic[DIRECTIONS];
};

/* "unknown", "up" or "down" */
const char *health_name(enum health health);

/* Such as "move" for bit 0, and NULL after the last. */
const char *ability_name(unsigned bit);

/* A zeroed entry at the end of a list that started out zeroed. NULL without memory. */
struct session_info *session_list_add(struct session_list *list);
/* Oldest first. */
void session_list_sort(struct session_list *list);
/* These let go of the references that a snapshot holds. */
void session_list_fini(struct session_list *list);
void route_info_fini(struct route_info *info);
