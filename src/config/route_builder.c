#include "config/route_builder.h"

#include "config/access_lists.h"
#include "config/defaults.h"
#include "games/game.h"

#include <string.h>

static bool is_known(const struct route_builder *builder, const struct option_row *option)
{
    return option && (builder->config || option->scope != SCOPE_SECTION);
}

/* Why the option cannot stand in this table, or NULL if it can. */
static const char *misplacement(const struct route_builder *builder,
                                const struct option_row *option)
{
    if (builder->source->kind == SOURCE_FLAGS)
        return NULL;
    if (option->scope == SCOPE_FLAG)
        return "is only a flag (one file cannot name another)";
    if (option_is_flag(option, MODE_LAB) && !option_is_flag(option, MODE_RELAY))
        return "is only a flag, of `midlane lab`";
    if (option_is_flag(option, MODE_RUN) && !option_is_flag(option, MODE_RELAY))
        return "is only a flag, of `midlane run`";
    if (!builder->config && option->scope == SCOPE_PROCESS)
        return builder->source->kind == SOURCE_FILE
                   ? "is not a route's own (move it to the top of the file, above any [table])"
                   : "is not a route's own (set it with a flag or in the config file)";
    if (builder->config && option->scope == SCOPE_FURTHER_ROUTE)
        return "belongs in a [[route]] (the top level describes the route \"main\", the hub)";
    if (builder->config && builder->config->mode != MODE_ET && option_is_flag(option, MODE_ET) &&
        !option_is_flag(option, MODE_RELAY))
        return "is only for `midlane et` (start it as `midlane et --config FILE`)";
    return NULL;
}

static bool check_key(const struct route_builder *builder, const struct toml_value *table,
                      const struct toml_value *member)
{
    const struct option_row *option = option_find(member->key);
    struct nearest nearest = { .typed = member->key };

    if (is_known(builder, option) && strlen(member->key) == member->key_len) {
        const char *reason = misplacement(builder, option);

        if (!reason)
            return true;
        error_set(builder->source->fault->err, "\"%s\" %s", member->key, reason);
        source_blame(builder->source, NULL, member->key_place);
        return source_blame_key(builder->source, member->key);
    }
    if (builder->config && toml_get(table, "route") == member)
        return true;
    if (builder->config)
        nearest_offer(&nearest, "route");
    for (size_t i = 0; (option = option_at(i)); i++)
        if (is_known(builder, option) && !misplacement(builder, option))
            nearest_offer(&nearest, option->key);
    return source_refuse_key(builder->source, member, &nearest,
                             "the keys are the flags of `midlane --help`, with _ for -");
}

bool route_builder_apply(struct route_builder *builder, const struct toml_value *table)
{
    const struct option_row *option;

    TOML_EACH (member, table)
        if (!check_key(builder, table, member))
            return false;
    for (size_t i = 0; (option = option_at(i)); i++) {
        const struct toml_value *value = toml_get(table, option->key);

        if (value && option->scope != SCOPE_FLAG && option->scope != SCOPE_SECTION &&
            !option_set(builder, option->type,
                        option_field(option, builder->config, builder->route), value))
            return false;
    }
    return true;
}

struct hop route_builder_hop(const struct route_spec *route)
{
    struct hop hop = { route->listen.addr, route->server.addr, route->port_count };

    if (endpoint_has_name(&route->listen))
        hop.listen.port = 0;
    if (endpoint_has_name(&route->server))
        hop.server.port = 0;
    return hop;
}

static bool check_server(const struct route_spec *route, size_t index, uint16_t port_count,
                         struct error *err)
{
    const struct endpoint *endpoint = route_spec_server(route, index);
    struct endpoint_text server = endpoint_text(endpoint);
    struct endpoint_text listen = endpoint_text(&route->listen);
    struct hop hop = { route_builder_hop(route).listen, endpoint->addr, route->port_count };

    if (port_count != route->port_count)
        return error_set(err,
                         "the port ranges differ in length: %u from \"%s\", but %u from \"%s\" "
                         "(make them equal)",
                         port_count, server.text, route->port_count, listen.text);
    for (size_t i = 0; i < index; i++)
        if (endpoint_equal(endpoint, route_spec_server(route, i)))
            return error_set(err, "\"%s\" is one of the route's servers already", server.text);
    if (endpoint->host[0])
        return true;
    if (hop_leads_to(&hop, &hop, ip_is_loopback))
        return error_set(err,
                         "\"%s\" is where the route listens (%s), so it points at itself (use "
                         "another port for one of them)",
                         server.text, listen.text);
    if (route->source_pool.mode == POOL_RANGE &&
        ip_is_v4(&route->source_pool.range.ip) != ip_is_v4(&endpoint->addr.ip))
        return error_set(err,
                         "\"%s\" cannot be reached from the source pool %s (use one IP version)",
                         server.text, cidr_text(&route->source_pool.range).text);
    return true;
}

const char *route_builder_check_route(const struct route_builder *builder, struct error *err)
{
    const struct route_spec *route = builder->route;
    const char *key = NULL;

    if (!check_server(route, 0, builder->server_port_count, err))
        return "server";
    for (size_t i = 1; route_spec_server(route, i); i++)
        if (!check_server(route, i, route->backups.port_count, err))
            return "backup_server";
    for (size_t i = 0; game_list[i] && !key; i++)
        key = game_list[i]->check_route ? game_list[i]->check_route(route, err) : NULL;
    return key;
}

static bool has_use(const char *key, struct route_spec *const routes[], size_t count)
{
    const struct option_row *option;

    for (size_t i = 0; (option = option_at(i)); i++) {
        const struct game *game = option->field.game;

        if (strcmp(option->key, key) != 0)
            continue;
        if (!game || game->is_default)
            return true;
        for (size_t r = 0; r < count; r++)
            if (game_is_played(game, routes[r]->game))
                return true;
    }
    return false;
}

const char *route_builder_check_game_keys(const struct toml_value *table,
                                          struct route_spec *const routes[], size_t count,
                                          struct error *err)
{
    const struct option_row *option;

    for (size_t i = 0; (option = option_at(i)); i++) {
        const struct game *game = option->field.game;

        if (toml_get(table, option->key) && !has_use(option->key, routes, count)) {
            error_set(err, "only the protocol \"%s\" has a use for this (set that protocol%s)",
                      game->name, game->mode == MODE_ET ? ", or use `midlane et`" : "");
            return option->key;
        }
    }
    return NULL;
}

static bool fill_further_route(struct route_builder *builder, const struct config *config,
                               const struct toml_value *table)
{
    static const char *const required[] = { "name", "listen", "server" };
    const struct source *source = builder->source;
    struct route_spec *route = builder->route;
    const char *key;

    if (!route_builder_apply(builder, table))
        return false;
    route->has_own_seed = toml_get(table, "netem_seed") != NULL;
    access_lists_note_own(route, table);
    if (!defaults_settle(route, config, table))
        return error_no_memory(source->fault->err);
    for (size_t i = 0; i < ARRAY_LEN(required); i++)
        if (!source_require(source, table, required[i], TOML_STRING))
            return false;
    key = route_builder_check_route(builder, source->fault->err);
    if (!key)
        key = route_builder_check_game_keys(table, &route, 1, source->fault->err);
    if (!key)
        key = access_lists_load(route, config, source->fault->err);
    return !key || source_blame(source, key, toml_get(table, key)->place);
}

struct route_spec *route_builder_further_route(const struct config *config,
                                               const struct source *source,
                                               const struct toml_value *table)
{
    struct route_builder builder = { .route = route_spec_inherit(config->defaults),
                                     .source = source };

    if (builder.route ? fill_further_route(&builder, config, table)
                      : error_no_memory(source->fault->err))
        return builder.route;
    route_spec_unref(builder.route);
    return NULL;
}
