#include "config/route_builder.h"

#include <stdlib.h>
#include <string.h>

static const char *const sections[] = { "route", "rule" };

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

    if (option && strlen(member->key) == member->key_len) {
        const char *reason = misplacement(builder, option);

        if (!reason)
            return true;
        error_set(builder->source->fault->err, "\"%s\" %s", member->key, reason);
        source_blame(builder->source, NULL, member->key_place);
        return source_blame_key(builder->source, member->key);
    }
    for (size_t i = 0; builder->config && i < ARRAY_LEN(sections); i++) {
        if (toml_get(table, sections[i]) == member)
            return true;
        nearest_offer(&nearest, sections[i]);
    }
    for (size_t i = 0; i < option_count; i++)
        if (!misplacement(builder, &option_rows[i]))
            nearest_offer(&nearest, option_rows[i].key);
    return source_refuse_key(builder->source, member, &nearest,
                             "the keys are the flags of `midlane --help`, with _ for -");
}

/* An empty item is refused: `--allow "$UNSET"` must not come to mean everyone. */
static bool add_items(struct route_builder *builder, const struct option_type *type, void *field,
                      const char *text)
{
    struct error *err = builder->source->fault->err;
    char *copy = strdup(text);
    char *rest = copy;
    bool ok = copy || error_no_memory(err);

    while (ok && rest) {
        char *item = strsep(&rest, ",");
        size_t len;

        item += strspn(item, " \t\n");
        for (len = strlen(item); len > 0 && strchr(" \t\n", item[len - 1]); len--)
            item[len - 1] = 0;
        ok = len > 0 ? type->parse(builder, field, item, err)
                     : error_set(err, "\"%.100s\" has an empty item (write A or A,B)", text);
    }
    free(copy);
    return ok;
}

static bool set_list(struct route_builder *builder, const struct option_type *type, void *field,
                     const struct toml_value *list)
{
    struct error *err = builder->source->fault->err;

    type->clear(field);
    for (const struct toml_value *item = NULL; (item = source_next(list, item));) {
        if (item->type != TOML_STRING || strlen(item->text) != item->len)
            error_set(err, "expected a string or an array of strings, found %s",
                      item->type == TOML_STRING ? "a NUL" : toml_type_name(item->type));
        else if (add_items(builder, type, field, item->text))
            continue;
        return source_blame(builder->source, list->key, item->place);
    }
    return true;
}

/* NULL if the value is not of this shape. */
static const char *text_of(const struct source *source, enum option_shape shape,
                           const struct toml_value *value, struct number_text *scratch)
{
    if (shape == SHAPE_NUMBER)
        return source_number(source, value, scratch);
    if (shape == SHAPE_TEXT || source->kind == SOURCE_FLAGS)
        return source_expect(source, value, TOML_STRING) ? value->text : NULL;
    if (!source_expect(source, value, TOML_BOOLEAN))
        return NULL;
    return value->boolean ? "true" : "false";
}

bool route_builder_set(struct route_builder *builder, const struct option_type *type, void *field,
                       const struct toml_value *value)
{
    struct number_text scratch;
    const char *text;

    if (type->shape == SHAPE_TABLE)
        return type->read(builder, field, value) || source_blame_key(builder->source, value->key);
    if (type->shape == SHAPE_LIST)
        return set_list(builder, type, field, value);
    text = text_of(builder->source, type->shape, value, &scratch);
    return text && (type->parse(builder, field, text, builder->source->fault->err) ||
                    source_blame(builder->source, value->key, value->place));
}

bool route_builder_apply(struct route_builder *builder, const struct toml_value *table)
{
    TOML_EACH (member, table)
        if (!check_key(builder, table, member))
            return false;
    for (size_t i = 0; i < option_count; i++) {
        const struct option_row *option = &option_rows[i];
        const struct toml_value *value = toml_get(table, option->key);
        char *owner =
            option->scope == SCOPE_PROCESS ? (char *)builder->config : (char *)builder->route;

        if (value && option->scope != SCOPE_FLAG &&
            !route_builder_set(builder, option->type, owner + option->offset, value))
            return false;
    }
    return true;
}

bool route_builder_settle_defaults(struct route_builder *builder, const struct config *config,
                                   const struct toml_value *table)
{
    struct route_spec *route = builder->route;
    struct route_spec *usual = route_spec_new(route->protocol);

    if (!usual)
        return error_no_memory(builder->source->fault->err);
    if (!table && !config_given(config, "listen"))
        route->listen = usual->listen;
    if (!toml_get(table, "timeout") && !config_given(config, "timeout"))
        route->timeout_ns = usual->timeout_ns;
    if (!toml_get(table, "max_sessions") && !config_given(config, "max_sessions"))
        route->max_sessions = usual->max_sessions;
    route_spec_unref(usual);
    return true;
}

bool route_leads_to(const struct route_spec *from, const struct route_spec *to)
{
    const struct addr *server = &from->server.addr;
    bool is_this_machine = ip_is_loopback(&server->ip) || ip_is_any(&server->ip);

    if (from->server.host[0] || !to->listen.port ||
        server->port >= to->listen.port + to->port_count ||
        to->listen.port >= server->port + from->port_count)
        return false;
    return ip_equal(&server->ip, &to->listen.ip) ||
           (is_this_machine && ip_covers(&to->listen.ip, &server->ip));
}

bool route_speaks_ddnet(const struct route_spec *route)
{
    return route->protocol == PROTOCOL_AUTO || route->protocol == PROTOCOL_DDNET;
}

const char *route_builder_check_addresses(const struct route_builder *builder, struct error *err)
{
    const struct route_spec *route = builder->route;
    struct endpoint_text server = endpoint_text(&route->server);
    struct addr_text listen = addr_text(&route->listen);

    if (builder->server_port_count != route->port_count) {
        error_set(err,
                  "the port ranges differ in length: %u from \"%s\", but %u from \"%s\" (make "
                  "them equal)",
                  builder->server_port_count, server.text, route->port_count, listen.text);
        return "server";
    }
    if (route_leads_to(route, route)) {
        error_set(err,
                  "\"%s\" is where the route listens (%s), so it points at itself (use another "
                  "port for one of them)",
                  server.text, listen.text);
        return "server";
    }
    if (route->source_pool.mode == POOL_RANGE && !route->server.host[0] &&
        ip_is_v4(&route->source_pool.range.ip) != ip_is_v4(&route->server.addr.ip)) {
        error_set(err, "\"%s\" cannot be reached from the source pool %s (use one IP version)",
                  server.text, cidr_text(&route->source_pool.range).text);
        return "server";
    }
    return NULL;
}

const char *route_builder_check_no_idtech3(const struct toml_value *table, struct error *err)
{
    for (size_t i = 0; i < option_count; i++) {
        const struct option_row *option = &option_rows[i];

        if (option->group == GROUP_IDTECH3 && toml_get(table, option->key)) {
            error_set(err, "only the protocol \"idtech3\" has a use for this (set that protocol, "
                           "or use `midlane et`)");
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

    if (!route_builder_apply(builder, table) ||
        !route_builder_settle_defaults(builder, config, table))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(required); i++)
        if (!source_require(source, table, required[i], TOML_STRING))
            return false;
    key = route_builder_check_addresses(builder, source->fault->err);
    if (!key && route->protocol != PROTOCOL_IDTECH3)
        key = route_builder_check_no_idtech3(table, source->fault->err);
    if (key)
        return source_blame(source, key, toml_get(table, key)->place);
    if (route->ddnet.has_portal && !route_speaks_ddnet(route))
        return source_refuse(source, toml_get(table, "portal"),
                             "a portal cannot lead to the protocol \"%s\" (use auto or ddnet)",
                             protocol_names[route->protocol]);
    memcpy(route->ddnet.portal.destination, route->name, sizeof route->name);
    return true;
}

struct route_spec *route_builder_further_route(const struct config *config,
                                               const struct source *source,
                                               const struct toml_value *table)
{
    struct route_builder builder = { .route = config_inherit(config), .source = source };

    if (builder.route ? fill_further_route(&builder, config, table)
                      : error_no_memory(source->fault->err))
        return builder.route;
    route_spec_unref(builder.route);
    return NULL;
}
