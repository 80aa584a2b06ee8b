#include "config/route_json.h"

#include "base/text.h"
#include "config/route_builder.h"
#include "games/game.h"
#include "options/toml/parse.h"

#include <string.h>

static bool convert(json_t *json, struct toml_value *value, struct error *err);

/* A null member is one that is not set. */
static bool convert_object(json_t *object, struct toml_value *table, struct error *err)
{
    const char *key;
    json_t *member;

    json_object_foreach (object, key, member)
        if (!json_is_null(member) && !convert(member, toml_put(table, key, strlen(key)), err))
            return false;
    return true;
}

static bool convert(json_t *json, struct toml_value *value, struct error *err)
{
    if (!value)
        return error_no_memory(err);
    if (value->depth > TOML_MAX_DEPTH)
        return error_set(err, "values are nested deeper than the limit of %d", TOML_MAX_DEPTH);
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return convert_object(json, value, err);
    case JSON_ARRAY:
        value->type = TOML_ARRAY;
        for (size_t i = 0; i < json_array_size(json); i++)
            if (!convert(json_array_get(json, i), toml_append(value), err))
                return false;
        return true;
    case JSON_STRING:
        return toml_set_text(value, json_string_value(json), json_string_length(json)) ||
               error_no_memory(err);
    case JSON_INTEGER:
        value->type = TOML_INTEGER;
        value->integer = json_integer_value(json);
        return true;
    case JSON_REAL:
        value->type = TOML_FLOAT;
        value->real = json_real_value(json);
        return true;
    case JSON_TRUE:
    case JSON_FALSE:
        value->type = TOML_BOOLEAN;
        value->boolean = json_is_true(json);
        return true;
    case JSON_NULL:
        break;
    }
    return error_set(err, "an array holds null (leave that item out)");
}

static struct route_spec *read_route(const struct config *config, const struct source *source,
                                     json_t *object, struct toml_value *table)
{
    if (!json_is_object(object)) {
        error_set(source->fault->err, "expected an object with name, listen and server");
        return NULL;
    }
    if (convert(object, table, source->fault->err))
        return route_builder_further_route(config, source, table);
    if (table && table->last)
        source_blame(source, table->last->key, table->place);
    return NULL;
}

struct route_spec *config_route_from_json(const struct config *config, json_t *object,
                                          char field[CONFIG_FIELD_SIZE], struct error *err)
{
    struct fault fault = { err };
    const struct source source = { SOURCE_JSON, NULL, &fault };
    struct toml_value *table = toml_new();
    struct route_spec *route = read_route(config, &source, object, table);

    toml_free(table);
    text_copy(field, CONFIG_FIELD_SIZE, fault.key);
    return route;
}

static bool is_shown(const struct option_row *option, const struct route_spec *route)
{
    bool is_lab = route->transport == TRANSPORT_LAB;

    if ((!option->type->show && !option->type->choices) || option->scope == SCOPE_PROCESS)
        return false;
    if (option->field.game)
        return game_is_played(option->field.game, route->game);
    return is_lab || !option_is_flag(option, MODE_LAB) || option_is_flag(option, MODE_RELAY);
}

json_t *config_route_to_json(const struct route_spec *spec)
{
    json_t *object = json_object();
    const struct option_row *option;

    for (size_t i = 0; (option = option_at(i)); i++)
        if (is_shown(option, spec))
            json_object_set_new(object, option->key, option_show(option, NULL, spec));
    return object;
}
