/*
 * What a route is asked to be. Flags, the config file and the APIs all produce these. A spec is
 * immutable once it is handed on, so threads share it by reference.
 */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"
#include "games/ddnet/rules/rule.h"
#include "model/scenario.h"
#include "model/traffic.h"
#include "netem/spec.h"

#include <stdatomic.h>

enum { ROUTES_MAX = 1024, PORT_RANGE_MAX = 1024, MASTERS_MAX = 8, POOL_KEY_BYTES = 16 };

enum protocol_id { PROTOCOL_AUTO, PROTOCOL_RAW, PROTOCOL_DDNET, PROTOCOL_IDTECH3, PROTOCOLS };
extern const char *const protocol_names[PROTOCOLS];

/* Where a route's datagrams go: to its server, or wherever each one says. */
enum transport_id { TRANSPORT_SERVER, TRANSPORT_LAB, TRANSPORT_SHIM, TRANSPORTS };

struct pool_spec {
    enum { POOL_AUTO, POOL_OFF, POOL_RANGE } mode;
    struct cidr range;
    bool has_key; /* Otherwise the machine's own key is used. */
    uint8_t key[POOL_KEY_BYTES];
};

struct portal {
    char destination[ROUTE_NAME_MAX + 1];
    unsigned tune;  /* Its place among the game's tuning parameters. */
    int32_t marker; /* As the game puts it on the wire. */
};

enum rcon_scope { RCON_SCOPE_NONE, RCON_SCOPE_ROUTE, RCON_SCOPE_ALL };
enum { RCON_ROLE_NAME_MAX = 63, RCON_ROLES_MAX = 16 };
/* The roles that every server has, which come first. */
enum { RCON_HELPER, RCON_MODERATOR, RCON_ADMIN, RCON_STOCK_ROLES };

struct rcon_role {
    char name[RCON_ROLE_NAME_MAX + 1];
    unsigned rights;
};

struct rcon_roles {
    struct rcon_role items[RCON_ROLES_MAX];
    size_t count;
};

struct ddnet_spec {
    uint16_t public_port; /* Where players are redirected to; 0 for the listening port. */
    bool has_portal;
    struct portal portal;   /* The marker that leads here. */
    struct portal *portals; /* On the hub: every destination's. */
    size_t portal_count;
    struct rule_set *rules;
    enum rcon_scope rcon_scope;
    struct rcon_roles rcon_roles;
    bool unique_names;
};

enum idtech3_game { GAME_ET, GAME_QUAKE3, GAME_OPENARENA, GAME_RTCW, GAME_URBANTERROR, GAMES };
extern const char *const idtech3_game_names[GAMES];

struct idtech3_spec {
    enum idtech3_game game;
    bool default_masters; /* The game's own, in place of the list. */
    struct endpoint masters[MASTERS_MAX];
    size_t master_count;
    uint64_t heartbeat_ns;
    struct cidr_list rcon_from;
    bool punkbuster;
    bool query_cache;
};

/* A spec owns all that it points to. */
struct route_spec {
    atomic_uint refs;
    char name[ROUTE_NAME_MAX + 1];
    enum transport_id transport;
    enum protocol_id protocol;
    struct addr listen;
    struct endpoint server;
    uint16_t port_count; /* Above 1, `listen` and `server` each begin a range this long. */

    uint64_t timeout_ns;
    uint32_t max_sessions;
    uint32_t max_sessions_per_ip; /* 0 for no cap. */
    uint32_t max_packet_rate;     /* From one client, a second; 0 for no cap. */
    struct cidr_list allow;       /* Empty allows all. */
    struct cidr_list deny;
    struct pool_spec source_pool;
    bool proxy_protocol;

    struct link_spec *netem[DIRECTIONS];
    bool has_link_spec; /* Also one that has no effect, such as "loss=0", and so is NULL above. */
    bool has_seed;
    uint64_t seed;
    struct scenario *scenario;

    char *record_path; /* NULL for no recording. */
    uint64_t record_max_bytes;

    /* For the lab: who, beside loopback, may send and be sent to. */
    struct cidr_list allow_from;
    struct cidr_list allow_to;

    struct ddnet_spec ddnet;
    struct idtech3_spec idtech3;
};

/* The route "main" with this protocol's defaults and no server. NULL without memory. */
struct route_spec *route_spec_new(enum protocol_id protocol);
/* A copy that is the caller's alone, to change before handing it on. NULL without memory. */
struct route_spec *route_spec_copy(const struct route_spec *spec);
/* Both accept NULL. */
struct route_spec *route_spec_ref(struct route_spec *spec);
void route_spec_unref(struct route_spec *spec);

/* The place of the role with this name, in any letter case, or roles->count. */
size_t rcon_roles_find(const struct rcon_roles *roles, const char *name);

/* Whether the two cannot both be bound. Port 0 clashes with nothing. */
bool route_specs_clash(const struct route_spec *a, const struct route_spec *b);

/* Whether `allow` and `deny` let this client in. */
bool route_spec_allows(const struct route_spec *spec, const struct ip *ip);
