/* The registered servers: keeps their routes, servers.json and their ban files in step. */
#pragma once

#include "control/control.h"
#include "services/et/servers.h"

/* The address of a host name in --listen. */
struct et_listen {
    struct endpoint name;
    bool under_way;
    bool known;
    struct ip ip;
    struct error why_not;
};

struct et_registry {
    struct control *control;
    struct store *store;
    struct et_servers servers;
    struct watcher watcher;
    struct et_listen listen;
};

/* Loads the servers, but starts no route. On success, end it with _close(). */
bool et_registry_open(struct et_registry *registry, struct control *control, struct error *err);
/* Names their routes and loads their bans, once the operator's routes have taken their names. */
bool et_registry_prepare(struct et_registry *registry, struct error *err);
void et_registry_close(struct et_registry *registry);
/* Whether the servers' listening address is known. If not, it is being looked up. */
bool et_registry_find_listen(struct et_registry *registry, struct error *err);
/*
 * Starts the routes that do not run yet. One that cannot start stays registered, with a warning if
 * `warns`. Returns whether any is still waiting.
 */
bool et_registry_start(struct et_registry *registry, bool warns);

/* Whether `wanted` may be registered as things stand, proof aside. */
enum change_status et_registry_check(const struct et_registry *registry,
                                     const struct et_server *wanted, struct error *err);
/*
 * Registers a proven server, in place of the registration with its upstream or else its key. On
 * failure nothing has changed. Success ends the life of every pointer into the list.
 */
enum change_status et_registry_put(struct et_registry *registry, const struct et_server *wanted,
                                   struct error *err);
bool et_registry_remove(struct et_registry *registry, struct et_server *server, struct error *err);

void et_log_registered(const struct addr *upstream, uint16_t port, const char *name,
                       const char *route);
