/* What only one game's routes have. */
#include "config/types.h"

#include "base/json.h"
#include "base/text.h"
#include "config/route_builder.h"
#include "games/ddnet/wire/message_table.h"
#include "model/command.h"

#include <math.h>
#include <strings.h>

static const char *const scope_names[] = {
    [RCON_SCOPE_NONE] = "none",
    [RCON_SCOPE_ROUTE] = "route",
    [RCON_SCOPE_ALL] = "all",
};

/* In the order of enum rcon_right's bits. */
static const char *const right_names[] = { "status", "addresses", "kick", "move",
                                           "mute",   "ban",       "bans" };
_Static_assert(RIGHT_BANS == 1 << (ARRAY_LEN(right_names) - 1), "every right has a name");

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
    struct ddnet_spec *ddnet = field;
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
    return value && read_marker(source, value, &ddnet->portal);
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
    const struct ddnet_spec *ddnet = field;

    if (!ddnet->has_portal)
        return json_null();
    return json_pack("{ss sf}", "tune", ddnet_tuning_name(ddnet->portal.tune), "value",
                     value_of_marker(ddnet->portal.marker));
}

const struct option_type type_portal = { SHAPE_TABLE, .read = read_portal, .show = show_portal };

static bool parse_scope(struct route_builder *builder, void *field, const char *text,
                        struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, scope_names, ARRAY_LEN(scope_names), &index, err);

    (void)builder;
    *(enum rcon_scope *)field = (enum rcon_scope)index;
    return ok;
}

static json_t *show_scope(const void *field)
{
    return json_text(scope_names[*(const enum rcon_scope *)field]);
}

const struct option_type type_rcon_scope = { SHAPE_TEXT, parse_scope, .show = show_scope };

static bool add_right(struct route_builder *builder, void *field, const char *text,
                      struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, right_names, ARRAY_LEN(right_names), &index, err);

    (void)builder;
    *(unsigned *)field |= 1U << index;
    return ok;
}

static void clear_rights(void *field)
{
    *(unsigned *)field = 0;
}

static bool add_role(const struct source *source, struct rcon_roles *roles,
                     const struct toml_value *member)
{
    struct nearest nearest = { .typed = member->key };

    /* Taken for a new role, a misspelling would leave the real one all its rights. */
    for (size_t i = 0; i < RCON_STOCK_ROLES; i++)
        nearest_offer(&nearest, roles->items[i].name);
    if (nearest.distance > 1) /* "operator" is two letters from "moderator". */
        nearest.best = NULL;
    if (nearest.best || !*member->key ||
        (member->type != TOML_ARRAY && member->type != TOML_STRING))
        return source_refuse_key(source, member, &nearest,
                                 "use helper, moderator, admin or another role, with its rights");
    if (roles->count == RCON_ROLES_MAX)
        return source_refuse(source, member, "this is one role more than the limit of %d",
                             RCON_ROLES_MAX);
    if (!text_copy(roles->items[roles->count].name, RCON_ROLE_NAME_MAX + 1, member->key))
        return source_refuse(source, member, "the name is longer than the limit of %d bytes",
                             RCON_ROLE_NAME_MAX);
    roles->count++;
    return true;
}

static bool read_levels(struct route_builder *builder, void *field, const struct toml_value *table)
{
    static const struct option_type type_rights = { SHAPE_LIST, add_right, .clear = clear_rights };
    struct rcon_roles *roles = field;
    bool seen[RCON_ROLES_MAX] = { false };

    if (!source_expect(builder->source, table, TOML_TABLE))
        return false;
    TOML_EACH (member, table) {
        size_t place = rcon_roles_find(roles, member->key);

        if (place == roles->count && !add_role(builder->source, roles, member))
            return false;
        if (seen[place])
            return source_refuse(builder->source, member, "this role is named twice");
        seen[place] = true;
        if (!route_builder_set(builder, &type_rights, &roles->items[place].rights, member))
            return false;
    }
    return true;
}

static json_t *show_rights(unsigned rights)
{
    json_t *array = json_array();

    for (size_t i = 0; i < ARRAY_LEN(right_names); i++)
        if (rights & 1U << i)
            array = json_appended(array, json_text(right_names[i]));
    return array;
}

static json_t *show_levels(const void *field)
{
    const struct rcon_roles *roles = field;
    json_t *object = json_object();

    for (const struct rcon_role *role = roles->items; role < roles->items + roles->count; role++) {
        if (json_object_set_new(object, role->name, show_rights(role->rights)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

const struct option_type type_rcon_levels = { SHAPE_TABLE, .read = read_levels,
                                              .show = show_levels };

static bool parse_game(struct route_builder *builder, void *field, const char *text,
                       struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, idtech3_game_names, GAMES, &index, err);

    (void)builder;
    *(enum idtech3_game *)field = (enum idtech3_game)index;
    return ok;
}

static json_t *show_game(const void *field)
{
    return json_text(idtech3_game_names[*(const enum idtech3_game *)field]);
}

const struct option_type type_game = { SHAPE_TEXT, parse_game, .show = show_game };

static bool add_master(struct route_builder *builder, void *field, const char *text,
                       struct error *err)
{
    struct idtech3_spec *idtech3 = field;
    struct endpoint master;

    (void)builder;
    if (strcasecmp(text, "none") == 0)
        return true;
    if (!endpoint_parse(text, &master, err))
        return false;
    for (size_t i = 0; i < idtech3->master_count; i++)
        if (endpoint_equal(&idtech3->masters[i], &master))
            return true;
    if (idtech3->master_count == MASTERS_MAX)
        return error_set(err, "\"%.100s\" is one master more than the limit of %d", text,
                         MASTERS_MAX);
    idtech3->masters[idtech3->master_count++] = master;
    return true;
}

static void clear_masters(void *field)
{
    struct idtech3_spec *idtech3 = field;

    idtech3->default_masters = false;
    idtech3->master_count = 0;
}

static json_t *show_masters(const void *field)
{
    const struct idtech3_spec *idtech3 = field;
    json_t *array;

    if (idtech3->default_masters)
        return json_null();
    array = json_array();
    for (size_t i = 0; i < idtech3->master_count; i++)
        array = json_appended(array, json_text(endpoint_text(&idtech3->masters[i]).text));
    return array;
}

const struct option_type type_masters = { SHAPE_LIST, add_master, .clear = clear_masters,
                                          .show = show_masters };
