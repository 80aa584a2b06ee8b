#include "games/ddnet/hub/portals.h"

#include "base/log.h"
#include "games/ddnet/wire/message_table.h"
#include "options/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SETTINGS_OF(field) CONTAINER_OF(field, struct ddnet_settings, portals)

static bool read_marker(const struct source *source, const struct toml_value *value,
                        struct portal *portal)
{
    double number = value->type == TOML_INTEGER ? (double)value->integer : value->real;
    const char *tune = ddnet_tuning_name(portal->tune);

    if (!ddnet_tuning_to_wire(number, &portal->marker))
        return source_refuse(source, value, "%g does not fit a tuning (use one such as 12.34)",
                             number);
    if (ddnet_tuning_is_default(portal->tune, portal->marker))
        return source_refuse(source, value,
                             "%g is the default of %s, so everyone would be moved (use a value "
                             "that only the portal sets)",
                             number, tune);
    if (portal->marker == 0 && ddnet_tuning_gets_zeroed(portal->tune))
        return source_refuse(source, value,
                             "the server sets %s to %g by itself, as for a frozen player (use a "
                             "value that only the portal sets)",
                             tune, number);
    return true;
}

static bool read_portal(struct route_builder *builder, void *field, const struct toml_value *table)
{
    static const char *const keys[] = { "tune", "value" };
    const struct source *source = builder->source;
    struct ddnet_settings *ddnet = SETTINGS_OF(field);
    const struct toml_value *tune;
    const struct toml_value *value;

    if (!source_expect_table(source, table, keys, ARRAY_LEN(keys)))
        return false;
    tune = source_require(source, table, "tune", TOML_STRING);
    if (!tune)
        return false;
    if (!ddnet_tuning_parse(tune->text, &ddnet->portal.tune, source->fault->err))
        return source_blame(source, tune->key, tune->place);
    value = source_require(source, table, "value", TOML_FLOAT);
    ddnet->has_portal = true;
    memcpy(ddnet->portal.destination, builder->route->name, sizeof builder->route->name);
    if (!value || !read_marker(source, value, &ddnet->portal))
        return false;
    return game_is_played(&ddnet_game, builder->route->game) ||
           source_refuse(source, table,
                         "a portal cannot lead to the protocol \"%s\" (use auto or ddnet)",
                         builder->route->game->name);
}

/* The game truncates, so the plain hundredths may read back as one less. */
static double value_of_marker(int32_t marker)
{
    double value = marker / 100.0;
    int32_t again;

    if (ddnet_tuning_to_wire(value, &again) && again == marker)
        return value;
    return (marker + copysign(0.5, marker)) / 100.0;
}

static json_t *show_portal(const void *field)
{
    const struct ddnet_settings *ddnet = SETTINGS_OF(field);

    if (!ddnet->has_portal)
        return json_null();
    return json_pack("{ss sf}", "tune", ddnet_tuning_name(ddnet->portal.tune), "value",
                     value_of_marker(ddnet->portal.marker));
}

static void clear_portals(void *field)
{
    free(SETTINGS_OF(field)->portals);
    SETTINGS_OF(field)->portal_count = 0;
}

static bool retain_portals(void *field)
{
    struct ddnet_settings *ddnet = SETTINGS_OF(field);

    ddnet->portals = type_duplicate(ddnet->portals, ddnet->portal_count * sizeof *ddnet->portals);
    return ddnet->portals || ddnet->portal_count == 0;
}

const struct option_type ddnet_type_portal = { SHAPE_TABLE, .read = read_portal,
                                               .clear = clear_portals, .retain = retain_portals,
                                               .show = show_portal };

/* The marker that leads to it, or NULL. */
static const struct portal *portal_to(const struct route_spec *route)
{
    const struct ddnet_settings *ddnet = ddnet_settings_of(route);

    return ddnet->has_portal ? &ddnet->portal : NULL;
}

static uint16_t public_port_of(const struct route_spec *route)
{
    return route->public_port ? route->public_port : route->listen.addr.port;
}

/* A redirect names only a port, so even routes on different addresses need ports of their own. */
static bool share_redirect_port(const struct route_spec *route, const struct route_spec *earlier)
{
    bool is_in_hub = route_spec_is_main(earlier) || portal_to(earlier);
    bool matters = (portal_to(route) && is_in_hub) || route->public_port || earlier->public_port;

    return matters && public_port_of(route) && public_port_of(route) == public_port_of(earlier);
}

static bool check_pair(const struct source *file, const struct toml_value *table,
                       const struct route_spec *route, const struct route_spec *earlier)
{
    const struct portal *portal = portal_to(route);
    const struct portal *other = portal_to(earlier);
    const char *whose = route_spec_is_main(earlier) ? "the hub, the route" : "the route";

    if (share_redirect_port(route, earlier))
        return source_refuse(file, toml_get(table, route->public_port ? "public_port" : "listen"),
                             "players reach %s \"%s\" on port %u too, and a redirect names only a "
                             "port (use another)",
                             whose, earlier->name, public_port_of(route));
    if (portal && other && portal->tune == other->tune && portal->marker == other->marker)
        return source_refuse(file, toml_get(table, "portal"),
                             "the marker %s = %.2f already leads to \"%s\" (use another value; "
                             "the game keeps two decimals)",
                             ddnet_tuning_name(portal->tune), portal->marker / 100.0,
                             earlier->name);
    return true;
}

static bool add_portal(const struct route_spec *hub, const struct source *file,
                       const struct toml_value *value, const struct portal *portal)
{
    struct ddnet_settings *ddnet = ddnet_settings_of(hub);
    struct portal *portals;

    if (!route_spec_is_main(hub))
        return source_refuse(file, value, "there is no hub (set \"server\" at the top level)");
    if (!game_is_played(&ddnet_game, hub->game))
        return source_refuse(file, value, "the hub has the protocol \"%s\" (use auto or ddnet)",
                             hub->game->name);
    portals = reallocarray(ddnet->portals, ddnet->portal_count + 1, sizeof *portals);
    if (!portals)
        return error_no_memory(file->fault->err);
    portals[ddnet->portal_count++] = *portal;
    ddnet->portals = portals;
    return true;
}

bool ddnet_portals_join(const struct route_set *set)
{
    const struct toml_value *tables = toml_get(set->top, "route");
    size_t place;

    if (!tables)
        return true;
    place = set->count - tables->count;
    TOML_EACH (table, tables) {
        const struct route_spec *route = set->routes[place];
        const struct portal *portal = portal_to(route);

        for (size_t i = 0; i < place; i++)
            if (!check_pair(set->file, table, route, set->routes[i]))
                return false;
        if (portal && !add_portal(set->routes[0], set->file, toml_get(table, "portal"), portal))
            return false;
        place++;
    }
    return true;
}

void ddnet_portal_write(struct writer *w, const struct route_spec *route)
{
    const struct portal *portal = portal_to(route);

    if (portal)
        writer_printf(w, "  portal %s=%.2f", ddnet_tuning_name(portal->tune),
                      portal->marker / 100.0);
}

void ddnet_portal_log(const struct route_spec *route, const struct addr *listen)
{
    if (portal_to(route))
        log_info("destination ready", FIELD_TEXT("name", route->name), FIELD_ADDR("listen", listen),
                 FIELD_TEXT("server", endpoint_text(&route->server).text));
}
