#include "games/ddnet/rcon/roles.h"

#include "base/json.h"
#include "base/text.h"
#include "model/command.h"

#include <strings.h>

enum {
    MODERATOR_RIGHTS =
        RIGHT_STATUS | RIGHT_ADDRESSES | RIGHT_KICK | RIGHT_MOVE | RIGHT_MUTE | RIGHT_BANS,
};

static const struct rcon_roles stock_roles = {
    .items = { [RCON_HELPER] = { "helper", RIGHT_STATUS },
               [RCON_MODERATOR] = { "moderator", MODERATOR_RIGHTS },
               [RCON_ADMIN] = { "admin", MODERATOR_RIGHTS | RIGHT_BAN } },
    .count = RCON_STOCK_ROLES,
};

/* In the order of enum rcon_right's bits. */
static const char *const right_names[] = { "status", "addresses", "kick", "move",
                                           "mute",   "ban",       "bans", "ranges" };
_Static_assert(RIGHT_RANGES == 1 << (ARRAY_LEN(right_names) - 1), "every right has a name");

size_t ddnet_roles_find(const struct rcon_roles *roles, const char *name)
{
    size_t i = 0;

    while (i < roles->count && strcasecmp(roles->items[i].name, name) != 0)
        i++;
    return i;
}

enum level ddnet_roles_level(const struct rcon_roles *roles, const char *name)
{
    size_t place = ddnet_roles_find(roles, name);
    unsigned rights = place < roles->count ? roles->items[place].rights : 0;

    if (place < RCON_STOCK_ROLES)
        return place == RCON_ADMIN       ? LEVEL_ADMIN
               : place == RCON_MODERATOR ? LEVEL_MODERATOR
                                         : LEVEL_HELPER;
    if ((rights & MODERATOR_RIGHTS) != MODERATOR_RIGHTS)
        return LEVEL_HELPER;
    return rights & RIGHT_BAN && rights & RIGHT_RANGES ? LEVEL_ADMIN : LEVEL_MODERATOR;
}

static void init_levels(void *field)
{
    *(struct rcon_roles *)field = stock_roles;
}

static bool add_right(const char *text, void *field, struct error *err)
{
    size_t index;
    bool ok = parse_choice(text, right_names, ARRAY_LEN(right_names), &index, err);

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
        size_t place = ddnet_roles_find(roles, member->key);

        if (place == roles->count && !add_role(builder->source, roles, member))
            return false;
        if (seen[place])
            return source_refuse(builder->source, member, "this role is named twice");
        seen[place] = true;
        if (!option_set(builder, &type_rights, &roles->items[place].rights, member))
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

const struct option_type ddnet_type_roles = { SHAPE_TABLE, .init = init_levels, .read = read_levels,
                                              .show = show_levels };
