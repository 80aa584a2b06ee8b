#include "games/ddnet/hub/network.h"

#include "games/ddnet/hub/portals.h"
#include "games/ddnet/wire/message_table.h"

#include <string.h>

static const struct route_spec *route_named(const struct route_set *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->routes[i]->name, name) == 0)
            return set->routes[i];
    return NULL;
}

/* Puts the key's place in front of the error. A key that the table lacks was given as a flag. */
static bool blame(const struct route_set *set, const struct toml_value *table, const char *key)
{
    const struct toml_value *value = table ? toml_get(table, key) : NULL;
    const struct source flags = { .kind = SOURCE_FLAGS, .fault = set->file->fault };

    return value ? source_blame(set->file, key, value->place)
                 : source_blame(&flags, key, (struct toml_place){ 0 });
}

/* Whether `route` can be linked to the other route of this name. */
static bool check_link(const struct route_set *set, const struct route_spec *route,
                       const char *name, struct error *err)
{
    const struct route_spec *other = route_named(set, name);

    if (!other && strcmp(name, "main") == 0)
        return error_set(err, "there is no hub (set \"server\" at the top level)");
    if (!other)
        return error_set(err, "there is no route \"%s\" (name a [[route]], or \"main\")", name);
    if (other == route)
        return error_set(err, "it leads from \"%s\" to itself (name another route)", name);
    if (game_is_played(&ddnet_game, other->game))
        return true;
    if (route_spec_is_main(other))
        return error_set(err, "the hub has the protocol \"%s\" (use auto or ddnet)",
                         other->game->name);
    return error_set(err, "\"%s\" has the protocol \"%s\" (use auto or ddnet)", name,
                     other->game->name);
}

static bool add_portal(const struct route_set *set, const struct route_spec *route,
                       const struct portal *portal, struct error *err)
{
    struct ddnet_settings *from;

    if (route_spec_is_main(route) && strcmp(portal->from, route->name) == 0)
        return error_set(err, "at the top level it leads to \"main\", so it needs a \"from\" (a "
                              "portal out of the hub belongs in a [[route]])");
    if (!check_link(set, route, portal->from, err))
        return false;
    from = ddnet_settings_of(route_named(set, portal->from));
    for (size_t i = 0; i < from->portal_count; i++)
        if (from->portals[i].tune == portal->tune && from->portals[i].marker == portal->marker)
            return error_set(err,
                             "the marker %s = %.2f already leads to \"%s\" (use another value; "
                             "the game keeps two decimals)",
                             ddnet_tuning_name(portal->tune), portal->marker / 100.0,
                             from->portals[i].destination);
    return ddnet_portals_append(&from->portals, &from->portal_count, portal) ||
           error_no_memory(err);
}

static bool link_route(const struct route_set *set, size_t place, const struct toml_value *table)
{
    const struct route_spec *route = set->routes[place];
    const struct ddnet_settings *ddnet = ddnet_settings_of(route);
    struct error *err = set->file->fault->err;

    for (size_t i = 0; i < ddnet->entrance_count; i++) {
        struct portal portal = ddnet->entrances[i];

        memcpy(portal.destination, route->name, sizeof portal.destination);
        if (!add_portal(set, route, &portal, err))
            return blame(set, table, "portal");
    }
    if (ddnet->fallback[0] && !game_is_played(&ddnet_game, route->game))
        error_set(err, "players of the protocol \"%s\" cannot be moved (use auto or ddnet)",
                  route->game->name);
    else if (!ddnet->fallback[0] || check_link(set, route, ddnet->fallback, err))
        return true;
    return blame(set, table, "fallback");
}

static uint16_t public_port_of(const struct route_spec *route)
{
    return route->public_port ? route->public_port : route->listen.addr.port;
}

static bool has_portals(const struct route_spec *route)
{
    return ddnet_settings_of(route)->entrance_count || ddnet_settings_of(route)->portal_count;
}

static bool falls_back_to(const struct route_spec *route, const struct route_spec *other)
{
    return strcmp(ddnet_settings_of(route)->fallback, other->name) == 0;
}

/* A redirect names only a port, so even routes on different addresses need ports of their own. */
static bool check_port(const struct route_set *set, size_t place, const struct toml_value *table)
{
    const struct route_spec *route = set->routes[place];

    for (size_t i = 0; i < place && public_port_of(route); i++) {
        const struct route_spec *earlier = set->routes[i];

        if (public_port_of(route) != public_port_of(earlier) ||
            !((has_portals(route) && has_portals(earlier)) || falls_back_to(route, earlier) ||
              falls_back_to(earlier, route) || route->public_port || earlier->public_port))
            continue;
        error_set(set->file->fault->err,
                  "players reach %s \"%s\" on port %u too, and a redirect names only a port (use "
                  "another)",
                  route_spec_is_main(earlier) ? "the hub, the route" : "the route", earlier->name,
                  public_port_of(route));
        return blame(set, table, route->public_port ? "public_port" : "listen");
    }
    return true;
}

static bool for_each_route(const struct route_set *set,
                           bool (*check)(const struct route_set *set, size_t place,
                                         const struct toml_value *table))
{
    const struct toml_value *tables = set->top ? toml_get(set->top, "route") : NULL;
    size_t place = set->count - (tables ? tables->count : 0);

    if (place > 0 && !check(set, 0, set->top))
        return false;
    if (tables)
        TOML_EACH (table, tables)
            if (!check(set, place++, table))
                return false;
    return true;
}

bool ddnet_network_join(const struct route_set *set)
{
    return for_each_route(set, link_route) && for_each_route(set, check_port);
}
