#include "games/game.h"

#include "games/auto.h"

static const struct protocol raw_protocol = { 0 };

const struct game auto_game = { "auto" };
/* Its server may be of a game that players are moved to. */
const struct game raw_game = { "raw", .protocol = &raw_protocol, .abilities = ABILITY_DESTINATION };

bool game_parse(const char *name, const struct game **game, struct error *err)
{
    const char *names[GAMES_MAX];
    size_t count = 0;
    size_t index;

    for (; game_list[count]; count++)
        names[count] = game_list[count]->name;
    if (!parse_choice(name, names, count, &index, err))
        return false;
    *game = game_list[index];
    return true;
}

const struct game *game_of_mode(enum config_mode mode)
{
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->mode == mode)
            return game_list[i];
    return &auto_game;
}

void *game_settings(const struct game *game, const struct route_spec *route)
{
    size_t i = 0;

    while (game_list[i] != game)
        i++;
    return route->settings[i];
}

bool game_is_played(const struct game *game, const struct game *chosen)
{
    return chosen == &auto_game ? game->is_default || game->claims : game == chosen;
}

const struct protocol *game_protocol(const struct game *chosen)
{
    return chosen == &auto_game ? auto_protocol() : chosen->protocol;
}

unsigned game_abilities(const struct route_spec *route)
{
    unsigned abilities = 0;

    for (size_t i = 0; game_list[i] && route->transport == TRANSPORT_SERVER; i++)
        if (game_is_played(game_list[i], route->game))
            abilities |= game_list[i]->abilities;
    return abilities;
}

bool game_registers(const struct route_spec *route)
{
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->registers && game_list[i]->registers(route))
            return true;
    return false;
}

const char *game_one_address_warning(const struct route_spec *route, const struct ip *server)
{
    if (route->transport != TRANSPORT_SERVER || route->source_pool.mode == POOL_RANGE ||
        route->proxy_protocol || (server && (ip_is_loopback(server) || ip_is_any(server))))
        return NULL;
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->one_address_warning && game_is_played(game_list[i], route->game))
            return game_list[i]->one_address_warning;
    return NULL;
}

void games_carry_over(struct route_spec *next, const struct route_spec *old)
{
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->carry_over)
            game_list[i]->carry_over(next, old);
}

bool games_describe_rule(const struct route_spec *defaults, size_t index, struct rule_info *info)
{
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->describe_rule)
            return game_list[i]->describe_rule(defaults, index, info);
    return false;
}

const struct name_rule *games_name_rule(void)
{
    size_t i = 0;

    while (game_list[i] && !game_list[i]->name_rule)
        i++;
    return game_list[i] ? game_list[i]->name_rule : NULL;
}
