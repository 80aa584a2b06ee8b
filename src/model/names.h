/* Who holds which player name, across routes and instances. Safe from any thread. */
#pragma once

#include "base/addr.h"
#include "model/lengths.h"

/* DDNet's limit, in bytes. */
enum { GAME_NAME_MAX = 15 };

struct names;

struct name_request {
    uint64_t session_id;
    struct addr client;
    const char *route;
    const char *wanted; /* As the player sent it. */
};

/*
 * Grants a name that nobody else holds, by DDNet's own rule, in place of the session's last one.
 * The same request gets the same answer. Fails only if the table is full or memory is short.
 */
bool names_claim(struct names *names, const struct name_request *request, uint64_t now_ns,
                 char granted[GAME_NAME_MAX + 1]);
/* Harmless for a session that holds none. */
void names_release(struct names *names, uint64_t session_id, uint64_t now_ns);
