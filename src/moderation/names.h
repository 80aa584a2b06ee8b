/* Who holds which player name, across routes and instances. Safe from any thread. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"

/* In bytes. */
enum { GAME_NAME_MAX = 15 };

/* Of this instance's players, and again of the other instances' together. */
enum { NAMES_MAX = 131072 };

/* Equal for two names that a game would take for one. */
struct look {
    uint8_t bytes[16];
};

/* How a game's server treats names. */
struct name_rule {
    /* The name that it would try first. */
    void (*trim)(char out[GAME_NAME_MAX + 1], const char *wanted);
    /* What it tries when that is taken, counting from 1. */
    void (*number)(char out[GAME_NAME_MAX + 1], const char *trimmed, uint32_t number);
    bool (*is_allowed)(const char *trimmed);
    struct look (*look)(const char *name);
};

struct names;

struct name_request {
    uint64_t session_id;
    struct addr client;
    const char *wanted; /* As the player sent it. */
    /*
     * A server may ignore a rename. With this set, the name that the session had before stays its
     * own as well, until it asks again without.
     */
    bool unconfirmed;
};

/* NULL without memory. */
struct names *names_new(const struct name_rule *rule);
void names_free(struct names *names);

/*
 * Grants a name that nobody else holds, by the table's rule, in place of the session's last one.
 * The same request gets the same answer, and so does the same client address and port in another
 * session, which is the same player after a portal or a reconnect. Fails only if the table is full
 * or memory is short.
 */
bool names_claim(struct names *names, const struct name_request *request, uint64_t now_ns,
                 char granted[GAME_NAME_MAX + 1]);
/* Whether names_claim() would now grant the name just as it was sent. Claims nothing. */
bool names_would_grant(struct names *names, const struct addr *client, const char *wanted);
/* Harmless for a session that holds none. */
void names_release(struct names *names, uint64_t session_id, uint64_t now_ns);
/* How many sessions hold a name. */
size_t names_count(struct names *names);

/* The rest is for sharing the table with other instances. */

/* What an instance tells the others about a name. */
struct name_claim {
    struct look look;
    uint64_t run; /* Which running instance; never 0. */
    bool held;    /* If not, the rest is unset. */
    char name[GAME_NAME_MAX + 1];
    char wanted[GAME_NAME_MAX + 1];
    struct addr client;
    int64_t since_ms; /* Unix time. Of two players, the earlier keeps the name. */
};

struct name_sharing {
    uint64_t run;
    int64_t unix_offset_ms; /* Unix time less the steady clock's. */
    /* There is something for names_take_change(). Called from any thread, with the table locked. */
    void (*wake)(void *arg);
    void *arg;
};

/* Call it before the first claim. */
void names_share(struct names *names, const struct name_sharing *sharing);
/* Copies out the present state of one name that this instance has taken or freed. */
bool names_take_change(struct names *names, struct name_claim *out);
/* Makes every name held here a change again. */
void names_announce(struct names *names);
/*
 * Takes in a claim from the bus, good until expires_ns. One of our own that is out of date becomes
 * a change. Fails only if the table is full or memory is short.
 */
bool names_learn(struct names *names, const struct name_claim *claim, uint64_t expires_ns,
                 uint64_t now_ns);
/* Makes the other instances' claims run out by then, unless they are learnt again. */
void names_doubt(struct names *names, uint64_t expires_ns);
/* Drops the other instances' claims that have run out. */
void names_expire(struct names *names, uint64_t now_ns);
/* A session whose name went to another instance's player, and that should claim again. */
bool names_take_lost(struct names *names, uint64_t *session_id);
