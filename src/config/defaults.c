#include "config/defaults.h"

#include "config/options.h"
#include "games/game.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    enum transport_id transport;
    struct option_default defaults[4];
} modes[MODES] = {
    [MODE_ET] = { TRANSPORT_SERVER, { { "state_dir", "/var/lib/etrelay" } } },
    [MODE_LAB] = { TRANSPORT_LAB, { { "protocol", "raw" }, { "listen", "127.0.0.1:8300" } } },
    /* `midlane run` shares stderr with the program. */
    [MODE_RUN] = { TRANSPORT_RUN,
                   { { "protocol", "raw" },
                     { "listen", "127.0.0.1:0" },
                     { "log_level", "warn" } } },
    [MODE_DEMO] = { TRANSPORT_SERVER, { { "protocol", "raw" }, { "listen", "127.0.0.1:0" } } },
};

/* NULL leaves the field as it is. */
static bool set_text(const struct option_row *option, struct config *config,
                     struct route_spec *route, const char *text)
{
    struct error err;
    struct fault fault = { &err };
    const struct source source = { SOURCE_FLAGS, NULL, &fault };
    const struct toml_value value = { TOML_STRING, .key = (char *)option->key, .text = (char *)text,
                                      .len = text ? strlen(text) : 0 };

    return !text || option_set(&(struct route_builder){ config, route, &source }, option->type,
                               option_field(option, config, route), &value);
}

/* `own` ends with a NULL key, or is NULL. */
static const char *default_of(const struct option_row *option, const struct option_default *own,
                              const char *otherwise)
{
    for (; own && own->key; own++)
        if (strcmp(own->key, option->key) == 0)
            return own->text;
    return otherwise;
}

static void free_route(struct route_spec *route)
{
    const struct option_row *option;

    for (size_t i = 0; (option = option_at(i)); i++)
        if (option->scope != SCOPE_PROCESS && option->type->clear)
            option->type->clear(option_field(option, NULL, route));
    free(route);
}

static size_t aligned(size_t size)
{
    return roundup(size, _Alignof(max_align_t));
}

/* The games' settings follow the spec in one block. Copies the bytes of `from`, unless it is NULL.
 */
static struct route_spec *allocate(const struct route_spec *from)
{
    /* Not the count of references, which other threads may be changing. */
    const size_t start = offsetof(struct route_spec, name);
    size_t size = aligned(sizeof *from);
    struct route_spec *route;

    for (size_t i = 0; game_list[i]; i++)
        size += aligned(game_list[i]->settings_size);
    route = calloc(1, size);
    if (!route)
        return NULL;
    if (from)
        memcpy((char *)route + start, (const char *)from + start, size - start);
    atomic_init(&route->refs, 1);
    route->free = free_route;
    for (size_t i = 0; game_list[i]; i++) {
        size -= aligned(game_list[i]->settings_size);
        route->settings[i] = (char *)route + size;
    }
    return route;
}

static struct route_spec *kept_if(bool ok, struct route_spec *route)
{
    if (ok)
        return route;
    route_spec_unref(route);
    return NULL;
}

struct route_spec *route_spec_new(const struct game *game)
{
    struct route_spec *route = allocate(NULL);
    const struct option_row *option;
    bool ok = route != NULL;

    if (route)
        route->game = game;
    for (size_t i = 0; ok && (option = option_at(i)); i++) {
        if (option->scope == SCOPE_PROCESS)
            continue;
        if (option->type->init)
            option->type->init(option_field(option, NULL, route));
        ok =
            set_text(option, NULL, route, default_of(option, game->defaults, option->default_text));
    }
    return kept_if(ok, route);
}

struct route_spec *route_spec_copy(const struct route_spec *spec)
{
    struct route_spec *copy = allocate(spec);
    const struct option_row *option;
    bool ok = true;

    /* On after a failure too, or a later field would be freed twice. */
    for (size_t i = 0; copy && (option = option_at(i)); i++)
        if (option->scope != SCOPE_PROCESS && option->type->retain)
            ok &= option->type->retain(option_field(option, NULL, copy));
    return kept_if(ok, copy);
}

struct route_spec *route_spec_inherit(const struct route_spec *top)
{
    struct route_spec *route = route_spec_copy(top);
    const struct option_row *option;
    bool ok = true;

    if (!route)
        return NULL;
    for (size_t i = 0; ok && (option = option_at(i)); i++) {
        if (option->scope != SCOPE_OWN_ROUTE && option->scope != SCOPE_FURTHER_ROUTE)
            continue;
        if (option->type->clear)
            option->type->clear(option_field(option, NULL, route));
        memset(option_field(option, NULL, route), 0, option->field.size);
        ok = set_text(option, NULL, route, option->further_text);
    }
    route->transport = TRANSPORT_SERVER;
    route->listen = top->listen;
    route->listen.addr.port = 0;
    route->port_count = 1;
    return kept_if(ok, route);
}

bool defaults_fill(struct config *config)
{
    const struct option_row *option;
    bool ok = (config->defaults = route_spec_new(game_of_mode(config->mode))) != NULL;

    for (size_t i = 0; ok && (option = option_at(i)); i++) {
        const char *usual = option->scope == SCOPE_PROCESS ? option->default_text : NULL;

        ok = set_text(option, config, config->defaults,
                      default_of(option, modes[config->mode].defaults, usual));
    }
    if (ok)
        config->defaults->transport = modes[config->mode].transport;
    return ok;
}

bool defaults_settle(struct route_spec *route, const struct config *config,
                     const struct toml_value *table)
{
    /* The top level may have had another game's, so this covers the keys of all. */
    for (size_t i = 0; game_list[i]; i++) {
        for (const struct option_default *own = game_list[i]->defaults; own && own->key; own++) {
            const struct option_row *option = option_find(own->key);

            if (!toml_get(table, own->key) && !config_given(config, own->key) &&
                !set_text(option, NULL, route,
                          default_of(option, route->game->defaults, option->default_text)))
                return false;
        }
    }
    return true;
}
