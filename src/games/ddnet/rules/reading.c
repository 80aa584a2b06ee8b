#include "games/ddnet/rules/reading.h"

#include "games/ddnet/wire/message.h"

#include <string.h>

bool reading_copy(const struct reading *r, const struct toml_value *value, char **out)
{
    if (!source_expect(r->file, value, TOML_STRING))
        return false;
    *out = strdup(value->text);
    return *out || error_no_memory(r->err);
}

bool reading_need_text(const struct reading *r, const struct toml_value *value)
{
    return r->rule->subject != RULE_ON_MESSAGE || ddnet_message_has_text(r->rule->message) ||
           source_refuse(r->file, value, "%s has no text (use a message that has, such as SV_CHAT)",
                         ddnet_message_name(r->rule->message));
}

const struct route_spec *reading_find_route(const struct reading *r, const struct toml_value *name)
{
    const struct route_set *set = r->routes;
    const struct source *file = r->file;
    struct nearest nearest = { .typed = name->text };

    if (!source_expect(file, name, TOML_STRING))
        return NULL;
    for (size_t i = 0; i < set->count; i++) {
        const struct route_spec *route = set->routes[i];

        nearest_offer(&nearest, route->name);
        if (strcmp(route->name, name->text) != 0)
            continue;
        if (game_is_played(&ddnet_game, route->game))
            return route;
        source_refuse(file, name, "the route \"%s\" has the protocol \"%s\" (use auto or ddnet)",
                      route->name, route->game->name);
        return NULL;
    }
    if (nearest.best)
        source_refuse(file, name, "there is no route \"%.100s\" (did you mean \"%s\"?)", name->text,
                      nearest.best);
    else
        source_refuse(file, name, "there is no route \"%.100s\" (add a [[route]] of that name)",
                      name->text);
    return NULL;
}
