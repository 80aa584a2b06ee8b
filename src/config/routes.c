#include "config/routes.h"

#include "config/route_builder.h"
#include "games/ddnet/wire/message_table.h"

#include <stdlib.h>
#include <string.h>

static bool is_hub(const struct route_spec *route)
{
    return strcmp(route->name, "main") == 0;
}

static uint16_t public_port_of(const struct route_spec *route)
{
    return route->ddnet.public_port ? route->ddnet.public_port : route->listen.port;
}

/* A redirect names only a port, so even routes on different addresses need ports of their own. */
static bool share_redirect_port(const struct route_spec *route, const struct route_spec *earlier)
{
    bool is_in_hub = is_hub(earlier) || earlier->ddnet.has_portal;
    bool matters = (route->ddnet.has_portal && is_in_hub) || route->ddnet.public_port ||
                   earlier->ddnet.public_port;

    return matters && public_port_of(route) && public_port_of(route) == public_port_of(earlier);
}

static bool check_pair(const struct source *file, const struct toml_value *table,
                       const struct route_spec *route, const struct route_spec *earlier)
{
    const struct portal *portal = &route->ddnet.portal;
    const char *whose = is_hub(earlier) ? "the hub, the route" : "the route";

    if (strcmp(route->name, earlier->name) == 0)
        return source_refuse(file, toml_get(table, "name"),
                             "\"%s\" is a duplicate (give each route its own name)", route->name);
    if (route_specs_clash(route, earlier))
        return source_refuse(file, toml_get(table, "listen"),
                             "\"%s\" clashes with the port of %s \"%s\" (give each route its own)",
                             toml_get(table, "listen")->text, whose, earlier->name);
    if (share_redirect_port(route, earlier))
        return source_refuse(file,
                             toml_get(table, route->ddnet.public_port ? "public_port" : "listen"),
                             "players reach %s \"%s\" on port %u too, and a redirect names only a "
                             "port (use another)",
                             whose, earlier->name, public_port_of(route));
    if (route->ddnet.has_portal && earlier->ddnet.has_portal &&
        portal->tune == earlier->ddnet.portal.tune &&
        portal->marker == earlier->ddnet.portal.marker)
        return source_refuse(file, toml_get(table, "portal"),
                             "the marker %s = %.2f already leads to \"%s\" (use another value; "
                             "the game keeps two decimals)",
                             ddnet_tuning_name(portal->tune), portal->marker / 100.0,
                             earlier->name);
    if (route->record_path && earlier->record_path &&
        strcmp(route->record_path, earlier->record_path) == 0)
        return source_refuse(file, toml_get(table, "record"),
                             "the route \"%s\" records to \"%s\" too (give each its own file)",
                             earlier->name, route->record_path);
    return true;
}

/* `next` holds, for each route, the one that its server is, or ROUTES_MAX. */
static bool closes_loop(const struct config *config, size_t next[ROUTES_MAX])
{
    size_t last = config->route_count - 1;
    size_t at;

    next[last] = ROUTES_MAX;
    for (size_t i = 0; i < last; i++) {
        if (route_leads_to(config->routes[last], config->routes[i]))
            next[last] = i;
        if (route_leads_to(config->routes[i], config->routes[last]))
            next[i] = last;
    }
    /* There was no loop before this route, so the walk ends. */
    for (at = next[last]; at != ROUTES_MAX && at != last;)
        at = next[at];
    return at == last;
}

static bool add_portal(struct config *config, const struct source *file,
                       const struct toml_value *value, const struct portal *portal)
{
    struct route_spec *hub = config->routes[0];
    struct portal *portals;

    if (!is_hub(hub))
        return source_refuse(file, value, "there is no hub (set \"server\" at the top level)");
    if (!route_speaks_ddnet(hub))
        return source_refuse(file, value, "the hub has the protocol \"%s\" (use auto or ddnet)",
                             protocol_names[hub->protocol]);
    portals = reallocarray(hub->ddnet.portals, hub->ddnet.portal_count + 1, sizeof *portals);
    if (!portals)
        return error_no_memory(file->fault->err);
    portals[hub->ddnet.portal_count++] = *portal;
    hub->ddnet.portals = portals;
    return true;
}

bool routes_read(struct config *config, const struct source *file, const struct toml_value *tables)
{
    size_t next[ROUTES_MAX] = { ROUTES_MAX };

    TOML_EACH (table, tables) {
        struct route_spec *route = route_builder_further_route(config, file, table);

        if (!route)
            return false;
        config->routes[config->route_count++] = route;
        if (is_hub(route))
            return source_refuse(file, toml_get(table, "name"),
                                 "\"main\" is a duplicate: it is the route that the top level "
                                 "describes (use another name)");
        for (size_t i = 0; i + 1 < config->route_count; i++)
            if (!check_pair(file, table, route, config->routes[i]))
                return false;
        if (closes_loop(config, next))
            return source_refuse(file, toml_get(table, "server"),
                                 "\"%s\" is a route that leads back here, so this one points at "
                                 "itself (name a game server)",
                                 toml_get(table, "server")->text);
        if (route->ddnet.has_portal &&
            !add_portal(config, file, toml_get(table, "portal"), &route->ddnet.portal))
            return false;
    }
    return true;
}

const struct route_spec *routes_find_ddnet(const struct config *config, const struct source *file,
                                           const struct toml_value *name)
{
    struct nearest nearest = { .typed = name->text };

    if (!source_expect(file, name, TOML_STRING))
        return NULL;
    for (size_t i = 0; i < config->route_count; i++) {
        const struct route_spec *route = config->routes[i];

        if (strcmp(route->name, name->text) != 0)
            continue;
        if (route_speaks_ddnet(route))
            return route;
        source_refuse(file, name, "the route \"%s\" has the protocol \"%s\" (use auto or ddnet)",
                      route->name, protocol_names[route->protocol]);
        return NULL;
    }
    for (size_t i = 0; i < config->route_count; i++)
        nearest_offer(&nearest, config->routes[i]->name);
    if (nearest.best)
        source_refuse(file, name, "there is no route \"%.100s\" (did you mean \"%s\"?)", name->text,
                      nearest.best);
    else
        source_refuse(file, name, "there is no route \"%.100s\" (add a [[route]] of that name)",
                      name->text);
    return NULL;
}
