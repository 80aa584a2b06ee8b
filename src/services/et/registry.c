#include "services/et/registry.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "config/defaults.h"
#include "control/resolver.h"
#include "control/routes.h"
#include "io/udp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char servers_file[] = "servers.json";

struct file_name {
    char text[FILE_NAME_MAX + 1];
};

static struct file_name ban_file_of(uint16_t port)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "bans-%u.json", port);
    return name;
}

static struct route *route_named(const struct et_registry *registry, const char *name)
{
    return relay_find_route(control_relay(registry->control), name);
}

/* After its port, with a number added if the operator has a route of that name. */
static void name_route(const struct et_registry *registry, struct et_server *server)
{
    char name[ROUTE_NAME_MAX + 1];
    bool taken = true;

    for (unsigned n = 1; taken; n++) {
        snprintf(name, sizeof name, n == 1 ? "et-%u" : "et-%u-%u", server->port, n);
        taken = route_named(registry, name) || et_servers_by_route(&registry->servers, name);
    }
    text_copy(server->route, sizeof server->route, name);
}

static void on_event(struct watcher *watcher, const struct relay_event *event)
{
    struct et_registry *registry = CONTAINER_OF(watcher, struct et_registry, watcher);
    struct et_server *server;

    if (event->kind != EVENT_SERVER_UP && event->kind != EVENT_SERVER_DOWN)
        return;
    server = et_servers_by_route(&registry->servers, event->route);
    if (server)
        server->alive = event->kind == EVENT_SERVER_UP;
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    struct et_registry *registry = CONTAINER_OF(watcher, struct et_registry, watcher);
    struct et_server *server = et_servers_by_route(&registry->servers, route_spec_of(route)->name);

    if (server && server->comes_late && change == ROUTE_STARTED) {
        server->comes_late = false;
        et_log_registered(&server->upstream, server->port, server->name, server->route);
    }
}

static bool open_bans(const struct et_registry *registry, const struct et_server *server,
                      struct error *err)
{
    return store_open_ban_file(registry->store, server->route, ban_file_of(server->port).text, err);
}

static bool save(const struct et_registry *registry, struct et_servers servers, uint16_t stale_bans,
                 struct error *err)
{
    json_auto_t *value = NULL;

    servers.stale_bans = stale_bans;
    value = et_servers_to_json(&servers);
    return folder_write_json(store_folder(registry->store), servers_file, value, err);
}

static void warn_of_disk(const struct error *err)
{
    log_error("the state folder is out of step", FIELD_TEXT("error", err->text));
}

/* A stale_bans left in servers.json would remove a file that the operator puts there later. */
static void save_unmarked(const struct et_registry *registry)
{
    struct error err;

    if (!save(registry, registry->servers, 0, &err))
        warn_of_disk(&err);
}

static void remove_stale_bans(const struct et_registry *registry, uint16_t port)
{
    struct error err;

    if (et_servers_by_port(&registry->servers, port) ||
        folder_remove(store_folder(registry->store), ban_file_of(port).text, &err))
        save_unmarked(registry);
    else
        warn_of_disk(&err);
}

static bool load(struct et_registry *registry, struct error *err)
{
    struct folder *folder = store_folder(registry->store);
    struct et_servers *servers = &registry->servers;
    struct bad_entries bad = { 0 };
    json_t *value;
    bool ok = folder_read_json(folder, servers_file, et_servers_check, &value, err) &&
              (!value || et_servers_from_json(value, servers, &bad, err));

    json_decref(value);
    if (ok && bad.count)
        ok = folder_keep_original(folder, servers_file, &bad, err) &&
             save(registry, *servers, servers->stale_bans, err);
    return ok;
}

bool et_registry_open(struct et_registry *registry, struct control *control, struct error *err)
{
    struct et_servers *servers = &registry->servers;
    bool ok;

    *registry = (struct et_registry){ control, control_store(control),
                                      .watcher = { .event = on_event, .route = on_route } };
    ok = load(registry, err);
    if (ok && servers->stale_bans)
        remove_stale_bans(registry, servers->stale_bans);
    if (ok)
        control_watch(control, &registry->watcher);
    else
        et_servers_fini(servers);
    return ok;
}

bool et_registry_prepare(struct et_registry *registry, struct error *err)
{
    for (size_t i = 0; i < registry->servers.count; i++) {
        struct et_server *server = &registry->servers.items[i];

        name_route(registry, server);
        server->waiting = true;
        if (!open_bans(registry, server, err))
            return false;
    }
    return true;
}

void et_registry_close(struct et_registry *registry)
{
    control_unwatch(registry->control, &registry->watcher);
    et_servers_fini(&registry->servers);
}

/* Routes that the API did not make are the operator's, and it keeps off their ports and servers. */
static bool clashes_with_routes(const struct et_registry *registry, const struct et_server *wanted,
                                struct error *err)
{
    struct route *route = NULL;

    while ((route = relay_next_route(control_relay(registry->control), route))) {
        const struct route_spec *spec = route_spec_of(route);
        bool registered = et_servers_by_route(&registry->servers, spec->name) != NULL;
        struct addr listen = route_wait(route) ? spec->listen.addr : route_listen(route);
        struct addr server = route_server(route);
        struct hop hop = route_hop(route);

        if (hop_leads_to(&(struct hop){ .server = wanted->upstream, 1 }, &hop, udp_is_local))
            error_set(err, "%s is one of the relay's own ports, not a game server",
                      addr_text(&wanted->upstream).text);
        else if (!registered && addr_equal(&server, &wanted->upstream))
            error_set(err, "the relay's operator has set up %s already",
                      addr_text(&wanted->upstream).text);
        else if (!registered && wanted->port >= listen.port &&
                 wanted->port - listen.port < spec->port_count)
            error_set(err, "port %u belongs to a server that the relay's operator has set up",
                      wanted->port);
        else
            continue;
        return true;
    }
    return false;
}

static struct et_server *find_predecessor(const struct et_registry *registry,
                                          const struct et_server *wanted)
{
    struct et_server *same = et_servers_by_upstream(&registry->servers, &wanted->upstream);

    return same ? same : et_servers_by_key(&registry->servers, &wanted->key);
}

enum change_status et_registry_check(const struct et_registry *registry,
                                     const struct et_server *wanted, struct error *err)
{
    const struct et_config *et = &control_config(registry->control)->et;
    const struct et_server *before = find_predecessor(registry, wanted);
    const struct et_server *holder = et_servers_by_port(&registry->servers, wanted->port);
    const struct et_server *keyed = et_servers_by_key(&registry->servers, &wanted->key);

    if (wanted->port < et->first_port || wanted->port > et->last_port) {
        error_set(err, "port %u is outside the relay's ports (use %u-%u)", wanted->port,
                  et->first_port, et->last_port);
        return CHANGE_INVALID;
    }
    if (clashes_with_routes(registry, wanted, err))
        return CHANGE_CONFLICT;
    if (holder && holder != before)
        error_set(err, "another server holds port %u", wanted->port);
    else if (keyed && keyed != before)
        error_set(err, "this key names another server (give each server its own)");
    else if (!before && registry->servers.count == ET_SERVERS_MAX)
        error_set(err, "%d servers are registered already", ET_SERVERS_MAX);
    else
        return CHANGE_DONE;
    return CHANGE_CONFLICT;
}

static void on_route_put(void *kept, const struct change_result *result)
{
    *(struct change_result *)kept = *result;
}

static void on_listen_found(void *arg, const struct resolved *found, const struct error *err)
{
    struct et_listen *listen = arg;

    listen->under_way = false;
    listen->known = found != NULL;
    if (found)
        listen->ip = found->best.ip;
    else
        listen->why_not = *err;
}

bool et_registry_find_listen(struct et_registry *registry, struct error *err)
{
    const struct endpoint *wanted = &control_config(registry->control)->defaults->listen;
    struct et_listen *listen = &registry->listen;

    if (!wanted->host[0])
        return true;
    if (!listen->under_way && !endpoint_equal(&listen->name, wanted)) {
        *listen = (struct et_listen){ .name = *wanted };
        error_set(&listen->why_not, "\"%s\" is still being looked up (try again)", wanted->host);
    }
    if (!listen->under_way && !listen->known) {
        listen->under_way = true;
        resolver_lookup(control_resolver(registry->control), wanted, NULL, on_listen_found, listen);
    }
    if (!listen->known)
        *err = listen->why_not;
    return listen->known;
}

/* It is given addresses only, so that the result is there at once. */
static enum change_status put_route(struct et_registry *registry, const struct et_server *server,
                                    bool may_wait, struct error *err)
{
    struct route_spec *spec = route_spec_inherit(control_config(registry->control)->defaults);
    struct change_result result = { CHANGE_FAILED };

    if (!spec) {
        error_no_memory(err);
        return CHANGE_FAILED;
    }
    text_copy(spec->name, sizeof spec->name, server->route);
    spec->listen.addr.port = server->port;
    spec->server = (struct endpoint){ .addr = server->upstream };
    if (et_registry_find_listen(registry, &result.err)) {
        if (spec->listen.host[0])
            spec->listen = (struct endpoint){ .addr = { registry->listen.ip, server->port } };
        control_put_route(registry->control, spec, true, on_route_put, &result);
    } else {
        result.is_early = true;
        result.key = "listen";
    }
    if (result.is_early && may_wait)
        control_put_waiting_route(registry->control, spec, &result, on_route_put, &result);
    route_spec_unref(spec);
    if (result.status != CHANGE_DONE)
        *err = result.err;
    return result.status;
}

void et_log_registered(const struct addr *upstream, uint16_t port, const char *name,
                       const char *route)
{
    char message[96];

    snprintf(message, sizeof message, "registered %s on port %u", addr_text(upstream).text, port);
    log_info(message, FIELD_TEXT("name", name), FIELD_TEXT("route", route));
}

bool et_registry_start(struct et_registry *registry, bool warns)
{
    bool may_wait = control_config(registry->control)->wait_for_network;
    bool waits = false;

    for (size_t i = 0; i < registry->servers.count; i++) {
        struct et_server *server = &registry->servers.items[i];
        struct error err;

        if (!server->waiting)
            continue;
        server->waiting = et_registry_check(registry, server, &err) != CHANGE_DONE ||
                          put_route(registry, server, may_wait, &err) != CHANGE_DONE;
        waits |= server->waiting;
        if (!server->waiting) {
            server->comes_late = route_wait(route_named(registry, server->route)) != NULL;
            if (!server->comes_late)
                et_log_registered(&server->upstream, server->port, server->name, server->route);
        } else if (warns) {
            log_warn("a registered server cannot be relayed yet", FIELD_TEXT("name", server->name),
                     FIELD_COUNT("port", server->port), FIELD_TEXT("error", err.text));
        }
    }
    return waits;
}

/* The list less `leaving` and with `coming` at its end; either may be NULL. */
static bool next_list(const struct et_servers *now, const struct et_server *leaving,
                      const struct et_server *coming, struct et_servers *next, struct error *err)
{
    *next = (struct et_servers){ .items = calloc(now->count + 1, sizeof *next->items) };
    if (!next->items)
        return error_no_memory(err);
    for (size_t i = 0; i < now->count; i++)
        if (&now->items[i] != leaving)
            next->items[next->count++] = now->items[i];
    if (coming)
        next->items[next->count++] = *coming;
    return true;
}

/* Whenever a crash comes, the ban file of the port that servers.json names is complete. */
static bool store_registration(const struct et_registry *registry, const struct et_servers *next,
                               const struct et_server *before, const struct et_server *server,
                               struct error *err)
{
    if (!before || before->port == server->port)
        return save(registry, *next, 0, err);
    if (!save(registry, registry->servers, server->port, err))
        return false;
    if (!store_copy_ban_file(registry->store, before->route, ban_file_of(server->port).text, err)) {
        /* Whatever is under that name is not our copy, and stays. */
        save_unmarked(registry);
        return false;
    }
    if (save(registry, *next, before->port, err))
        return true;
    remove_stale_bans(registry, server->port);
    return false;
}

static void undo_registration(const struct et_registry *registry, const struct et_server *before,
                              const struct et_server *server)
{
    bool moved = before && before->port != server->port;
    struct error err;

    if (!save(registry, registry->servers, moved ? server->port : 0, &err))
        warn_of_disk(&err);
    else if (moved)
        remove_stale_bans(registry, server->port);
}

/* For a server that keeps its port, and so its route. */
static enum change_status update(struct et_registry *registry, const struct et_server *before,
                                 const struct et_server *server, struct error *err)
{
    enum change_status status = put_route(registry, server, false, err);
    struct selector players = { 0 };

    if (status != CHANGE_DONE)
        return status;
    if (!addr_equal(&before->upstream, &server->upstream)) {
        /* Their sockets lead to where the server no longer is. */
        text_copy(players.route, sizeof players.route, server->route);
        relay_order(control_relay(registry->control), &players,
                    &(struct order){ .kind = ORDER_STOP, .reason = "" });
    } else if (!before->alive) {
        route_probe(route_named(registry, server->route));
    }
    return CHANGE_DONE;
}

/* A file that is there already, as after a move or a change from etrelay, holds its bans. */
static enum change_status start_new(struct et_registry *registry, const struct et_server *server,
                                    struct error *err)
{
    enum change_status status;

    if (!open_bans(registry, server, err))
        return CHANGE_FAILED;
    status = put_route(registry, server, false, err);
    if (status != CHANGE_DONE)
        store_close_ban_file(registry->store, server->route, false);
    return status;
}

static void stop_route(const struct et_registry *registry, const struct et_server *server)
{
    struct route *route = route_named(registry, server->route);

    if (route)
        control_remove_route(registry->control, route);
}

enum change_status et_registry_put(struct et_registry *registry, const struct et_server *wanted,
                                   struct error *err)
{
    enum change_status status = et_registry_check(registry, wanted, err);
    const struct et_server *before = find_predecessor(registry, wanted);
    uint16_t freed_port = before && before->port != wanted->port ? before->port : 0;
    bool keeps_route = before && !freed_port;
    struct et_server server = *wanted;
    struct et_servers next;

    if (status != CHANGE_DONE)
        return status;
    server.alive = true;
    server.since_s = keeps_route ? before->since_s : clock_unix_ms() / MS_PER_S;
    if (keeps_route)
        text_copy(server.route, sizeof server.route, before->route);
    else
        name_route(registry, &server);
    if (!next_list(&registry->servers, before, &server, &next, err) ||
        !store_registration(registry, &next, before, &server, err)) {
        et_servers_fini(&next);
        return CHANGE_FAILED;
    }
    status =
        keeps_route ? update(registry, before, &server, err) : start_new(registry, &server, err);
    if (status != CHANGE_DONE) {
        undo_registration(registry, before, &server);
        et_servers_fini(&next);
        return status;
    }
    if (freed_port) {
        stop_route(registry, before);
        store_close_ban_file(registry->store, before->route, false);
    }
    et_log_registered(&server.upstream, server.port, server.name, server.route);
    et_servers_fini(&registry->servers);
    registry->servers = next;
    if (freed_port)
        remove_stale_bans(registry, freed_port);
    return CHANGE_DONE;
}

bool et_registry_remove(struct et_registry *registry, struct et_server *server, struct error *err)
{
    uint16_t port = server->port;
    struct et_servers next;

    if (!next_list(&registry->servers, server, NULL, &next, err) ||
        !save(registry, next, port, err)) {
        et_servers_fini(&next);
        return false;
    }
    stop_route(registry, server);
    store_close_ban_file(registry->store, server->route, true);
    log_info("server left", FIELD_TEXT("name", server->name), FIELD_COUNT("port", port));
    et_servers_fini(&registry->servers);
    registry->servers = next;
    remove_stale_bans(registry, port);
    return true;
}
