#include "games/ddnet/hub/portals.h"

#include "base/log.h"
#include "games/ddnet/wire/message_table.h"
#include "options/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SETTINGS_OF(field) CONTAINER_OF(field, struct ddnet_settings, portals)
#define HUB_NAME "main"

enum { ENTRANCES_MAX = ROUTES_MAX };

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

bool ddnet_portals_append(struct portal **portals, size_t *count, const struct portal *portal)
{
    struct portal *grown = reallocarray(*portals, *count + 1, sizeof *grown);

    if (!grown)
        return false;
    grown[(*count)++] = *portal;
    *portals = grown;
    return true;
}

static bool parse_route_name(const char *text, void *field, struct error *err)
{
    return parse_name(text, "-_.", ROUTE_NAME_MAX, field, err);
}

static bool read_portal(const struct source *source, const struct toml_value *table,
                        struct portal *portal)
{
    static const char *const keys[] = { "tune", "value", "from" };
    const struct toml_value *tune;
    const struct toml_value *value;
    const struct toml_value *from;

    if (!source_expect_table(source, table, keys, ARRAY_LEN(keys)))
        return false;
    tune = source_require(source, table, "tune", TOML_STRING);
    if (!tune)
        return false;
    if (!ddnet_tuning_parse(tune->text, &portal->tune, source->fault->err))
        return source_blame(source, tune->key, tune->place);
    from = toml_get(table, "from");
    if (from && !source_expect(source, from, TOML_STRING))
        return false;
    if (from && !parse_route_name(from->text, portal->from, source->fault->err))
        return source_blame(source, from->key, from->place);
    value = source_require(source, table, "value", TOML_FLOAT);
    return value && read_marker(source, value, portal);
}

static bool read_portals(struct route_builder *builder, void *field, const struct toml_value *list)
{
    const struct source *source = builder->source;
    struct ddnet_settings *ddnet = SETTINGS_OF(field);

    ddnet->entrance_count = 0;
    for (const struct toml_value *table = NULL; (table = source_next(list, table));) {
        struct portal portal = { .from = HUB_NAME };

        memcpy(portal.destination, builder->route->name, sizeof builder->route->name);
        if (ddnet->entrance_count == ENTRANCES_MAX)
            return source_refuse(source, list, "at most %d portals can lead to one route",
                                 ENTRANCES_MAX);
        if (!read_portal(source, table, &portal))
            return false;
        if (!game_is_played(&ddnet_game, builder->route->game))
            return source_refuse(source, list,
                                 "a portal cannot lead to the protocol \"%s\" (use auto or ddnet)",
                                 builder->route->game->name);
        if (!ddnet_portals_append(&ddnet->entrances, &ddnet->entrance_count, &portal))
            return error_no_memory(source->fault->err);
    }
    return true;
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

static bool leaves_hub(const struct portal *portal)
{
    return strcmp(portal->from, HUB_NAME) == 0;
}

static json_t *show_portal(const struct portal *portal)
{
    return json_pack("{ss sf ss*}", "tune", ddnet_tuning_name(portal->tune), "value",
                     value_of_marker(portal->marker), "from",
                     leaves_hub(portal) ? NULL : portal->from);
}

static json_t *show_portals(const void *field)
{
    const struct ddnet_settings *ddnet = SETTINGS_OF(field);
    json_t *list;

    if (ddnet->entrance_count <= 1)
        return ddnet->entrance_count ? show_portal(ddnet->entrances) : json_null();
    list = json_array();
    for (size_t i = 0; i < ddnet->entrance_count; i++)
        json_array_append_new(list, show_portal(&ddnet->entrances[i]));
    return list;
}

static void clear_portals(void *field)
{
    struct ddnet_settings *ddnet = SETTINGS_OF(field);

    free(ddnet->entrances);
    free(ddnet->portals);
    ddnet->entrances = ddnet->portals = NULL;
    ddnet->entrance_count = ddnet->portal_count = 0;
}

static bool retain_portals(void *field)
{
    struct ddnet_settings *ddnet = SETTINGS_OF(field);
    size_t size = sizeof(struct portal);

    ddnet->entrances = type_duplicate(ddnet->entrances, ddnet->entrance_count * size);
    ddnet->portals = type_duplicate(ddnet->portals, ddnet->portal_count * size);
    return (ddnet->entrances || ddnet->entrance_count == 0) &&
           (ddnet->portals || ddnet->portal_count == 0);
}

const struct option_type ddnet_type_portal = { SHAPE_TABLE, .read = read_portals,
                                               .clear = clear_portals, .retain = retain_portals,
                                               .show = show_portals };

static json_t *show_fallback(const void *field)
{
    return *(const char *)field ? type_show_name(field) : json_null();
}

const struct option_type ddnet_type_fallback = { SHAPE_TEXT, .parse = parse_route_name,
                                                 .show = show_fallback };

void ddnet_portal_write(struct writer *w, const struct route_spec *route)
{
    const struct ddnet_settings *ddnet = ddnet_settings_of(route);

    for (size_t i = 0; i < ddnet->entrance_count; i++) {
        const struct portal *portal = &ddnet->entrances[i];

        writer_printf(w, "  portal %s=%.2f", ddnet_tuning_name(portal->tune),
                      portal->marker / 100.0);
        if (!leaves_hub(portal))
            writer_printf(w, " from %s", portal->from);
    }
    if (ddnet->fallback[0])
        writer_printf(w, "  fallback %s", ddnet->fallback);
}

void ddnet_portal_log(const struct route_spec *route, const struct addr *listen)
{
    if (ddnet_settings_of(route)->entrance_count > 0)
        log_info("destination ready", FIELD_TEXT("name", route->name), FIELD_ADDR("listen", listen),
                 FIELD_TEXT("server", endpoint_text(&route->server).text));
}
