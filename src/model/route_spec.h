/*
 * What a route is asked to be. Flags, the config file and the APIs all produce these. A spec is
 * immutable once it is handed on, so threads share it by reference.
 */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"
#include "model/access.h"
#include "model/named_link.h"
#include "model/scenario.h"
#include "model/traffic.h"
#include "netem/spec.h"

#include <stdatomic.h>

enum { ROUTES_MAX = 1024, PORT_RANGE_MAX = 1024, GAMES_MAX = 16, POOL_KEY_BYTES = 16 };

struct game;

/* Where a route's datagrams go: to its server, or wherever each one says. */
enum transport_id { TRANSPORT_SERVER, TRANSPORT_LAB, TRANSPORT_RUN, TRANSPORTS };

/* A route's servers: its own, and then its backups. */
enum { SERVERS_MAX = 8 };

/* The silence after which a watched server is down. */
enum { SERVER_DOWN_AFTER_MS = 3500 };

struct backup_list {
    struct endpoint items[SERVERS_MAX - 1];
    size_t count;
    uint16_t port_count; /* Of each. */
};

enum { PROBE_QUESTION_MAX = 1400 };

struct probe_spec {
    uint8_t data[PROBE_QUESTION_MAX];
    size_t len; /* 0 for none. */
};

/* Which datagrams to the server get a PROXY header. */
enum proxy_protocol { PROXY_PROTOCOL_OFF, PROXY_PROTOCOL_EVERY, PROXY_PROTOCOL_FIRST };

struct pool_spec {
    enum { POOL_AUTO, POOL_OFF, POOL_RANGE } mode;
    struct cidr range;
    bool has_key; /* Otherwise the machine's own key is used. */
    uint8_t key[POOL_KEY_BYTES];
};

/* Zeroed, it leaves each datagram its own class. */
struct dscp_spec {
    uint8_t mask; /* The bits of the TOS that are replaced... */
    uint8_t tos;  /* ...and by what. */
};

/* A spec owns what it points to. config/defaults.h makes and copies them. */
struct route_spec {
    atomic_uint refs;
    void (*free)(struct route_spec *spec); /* Its maker's, who knows what it owns. */
    char name[ROUTE_NAME_MAX + 1];
    enum transport_id transport;
    const struct game *game; /* A constant: what `protocol` names. */
    struct endpoint listen;
    struct endpoint server;
    struct backup_list backups;
    struct probe_spec probe;
    uint64_t server_timeout_ns; /* How long sessions wait for a silent server; 0 if not set. */

    uint16_t port_count;  /* Above 1, `listen` and `server` each begin a range this long. */
    uint16_t public_port; /* Where moved players are sent; 0 for the listening port. */

    uint64_t timeout_ns;
    uint32_t max_sessions;
    uint32_t max_sessions_per_ip; /* 0 for no cap. */
    uint32_t max_packet_rate;     /* From one client, a second; 0 for no cap. */
    struct access_policy access;
    struct pool_spec source_pool;
    enum proxy_protocol proxy_protocol;
    struct cidr_list proxy_protocol_from; /* Whose PROXY headers are believed. */
    struct cidr_list replies_from;        /* Who may answer in the server's place. */
    struct dscp_spec dscp;
    bool dont_fragment;

    struct link_spec *netem[DIRECTIONS];
    bool has_link_spec; /* Also one that has no effect, such as "loss=0", and so is NULL above. */
    bool has_seed;
    bool has_own_seed; /* Set for this route alone, not inherited. */
    uint64_t seed;
    struct scenario *scenario;
    struct named_links *links; /* NULL for none. */

    char *record_path; /* NULL for no recording. */
    uint64_t record_max_bytes;

    /* For the lab: who, beside loopback, may send and be sent to. */
    struct cidr_list allow_from;
    struct cidr_list allow_to;

    /* One block for each game, since a route inherits keys whatever it plays. See games/game.h. */
    void *settings[GAMES_MAX];
};

/* Both accept NULL. */
struct route_spec *route_spec_ref(struct route_spec *spec);
void route_spec_unref(struct route_spec *spec);

/* Whether it is the route that the top level describes. */
bool route_spec_is_main(const struct route_spec *spec);

/* Its server and then its backups; NULL after the last. */
const struct endpoint *route_spec_server(const struct route_spec *spec, size_t index);

/* Whether two ranges of ports cannot both be bound. Port 0 clashes with nothing. */
bool listeners_clash(const struct addr *a, uint16_t a_count, const struct addr *b,
                     uint16_t b_count);
/* The same, as far as it shows before names are looked up. */
bool route_specs_clash(const struct route_spec *a, const struct route_spec *b);
