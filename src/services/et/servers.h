/* A server registered through `midlane et`'s control API, and servers.json, which keeps them. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"
#include "store/folder.h"

#include <jansson.h>

enum {
    ET_SECRET_MIN = 32, /* Characters, of a key or of the token. */
    ET_KEY_MAX = 1024,
    ET_NAME_MAX = 255,
    ET_HASH_BYTES = 32,
    ET_FINGERPRINT_DIGITS = 32,
    ET_SERVERS_MAX = 1024,
};

/* The serverinfo cvar in which a server shows a key's fingerprint. */
#define ET_PROOF_CVAR "etrelay_proof"
#define ET_TOKEN_VARIABLE "ETRELAY_CONTROL_TOKEN"

struct et_key_hash {
    uint8_t bytes[ET_HASH_BYTES];
};

struct et_fingerprint {
    char text[ET_FINGERPRINT_DIGITS + 1];
};

struct et_server {
    char name[ET_NAME_MAX + 1];
    uint16_t port;
    struct addr upstream;
    struct et_key_hash key;
    int64_t since_s;
    /* Not stored. */
    char route[ROUTE_NAME_MAX + 1];
    bool alive;
    bool waiting;    /* Its route could not be started, and is tried again. */
    bool comes_late; /* Its route waits for the network, and is logged when it starts. */
};

/* A zeroed list is empty. */
struct et_servers {
    struct et_server *items;
    size_t count;
    /*
     * A port whose ban file is about to be removed or replaced, or 0. After a crash at that moment
     * the file is nobody's, and must not pass to the next server there.
     */
    uint16_t stale_bans;
};

struct et_key_hash et_key_hash(const char *key);
struct et_fingerprint et_fingerprint(const struct et_key_hash *hash);
/* Whether it is long enough, and would arrive unchanged in a header. */
bool et_secret_check(const char *secret, struct error *err);
/* The token from the environment, less any space at its end. The caller frees it. */
char *et_token_read(struct error *err);

void et_servers_fini(struct et_servers *servers);
json_check et_servers_check;
/* Adds the entries that it cannot take to `bad`. Failure leaves `out` empty. */
bool et_servers_from_json(json_t *value, struct et_servers *out, struct bad_entries *bad,
                          struct error *why);
json_t *et_servers_to_json(const struct et_servers *servers);

/* These return NULL for none. Keys are compared in constant time. */
struct et_server *et_servers_by_key(const struct et_servers *servers,
                                    const struct et_key_hash *key);
struct et_server *et_servers_by_port(const struct et_servers *servers, uint16_t port);
struct et_server *et_servers_by_upstream(const struct et_servers *servers,
                                         const struct addr *upstream);
struct et_server *et_servers_by_route(const struct et_servers *servers, const char *route);
