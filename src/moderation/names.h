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
    const char *route; /* For other instances to find the player by. May be NULL. */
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
/*
 * For a session from before a restart, which was granted one name while the server may still show
 * another. Returns whether it holds the first; if it already holds any, nothing changes.
 */
bool names_put_back(struct names *names, const struct name_request *request, const char *granted,
                    const char *shown, uint64_t now_ns);
/* Whether names_claim() would now grant the name just as it was sent. Claims nothing. */
bool names_would_grant(struct names *names, const struct addr *client, const char *wanted);
/* Harmless for a session that holds none. */
void names_release(struct names *names, uint64_t session_id, uint64_t now_ns);
/* How many sessions hold a name. */
size_t names_count(struct names *names);
