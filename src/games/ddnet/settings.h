/* What DDNet's options set on a route. */
#pragma once

#include "base/url.h"
#include "games/ddnet/rules/rule.h"
#include "games/game.h"

struct portal {
    char destination[ROUTE_NAME_MAX + 1];
    unsigned tune;  /* Its place among the game's tuning parameters. */
    int32_t marker; /* As the game puts it on the wire. */
    char from[ROUTE_NAME_MAX + 1];
};

enum ddnet_cookies { DDNET_COOKIES_AUTO, DDNET_COOKIES_ALWAYS, DDNET_COOKIES_OFF };

enum rcon_scope { RCON_SCOPE_NONE, RCON_SCOPE_ROUTE, RCON_SCOPE_ALL };
enum { RCON_ROLE_NAME_MAX = 63, RCON_ROLES_MAX = 16 };
/* The roles that every server has, which come first. */
enum { RCON_HELPER, RCON_MODERATOR, RCON_ADMIN, RCON_STOCK_ROLES };

struct rcon_role {
    char name[RCON_ROLE_NAME_MAX + 1];
    unsigned rights;
};

struct rcon_roles {
    struct rcon_role items[RCON_ROLES_MAX];
    size_t count;
};

enum { COMMUNITY_TOKEN_MAX = 128 };

struct ddnet_settings {
    struct portal *entrances; /* The portals that lead here. */
    size_t entrance_count;
    struct portal *portals; /* Those that lead away, gathered from the other routes. */
    size_t portal_count;
    bool registers;
    struct url register_url;
    char community_token[COMMUNITY_TOKEN_MAX + 1];
    char fallback[ROUTE_NAME_MAX + 1]; /* Empty for none. */
    struct rule_set *rules;
    enum rcon_scope rcon_scope;
    struct rcon_roles rcon_roles;
    enum ddnet_cookies cookies;
    bool unique_names;
    bool query_cache;
    bool allow_sixup;
};

extern const struct game ddnet_game;

static inline struct ddnet_settings *ddnet_settings_of(const struct route_spec *route)
{
    return game_settings(&ddnet_game, route);
}

/* Whether Teeworlds 0.7 gets in: always under `auto`, and under `ddnet` if it is allowed. */
static inline bool ddnet_admits_sixup(const struct route_spec *route)
{
    return route->game != &ddnet_game || ddnet_settings_of(route)->allow_sixup;
}
