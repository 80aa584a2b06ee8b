#include "games/ddnet/ddnet.h"
#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/fast/table.h"
#include "games/ddnet/hub/network.h"
#include "games/ddnet/hub/portals.h"
#include "games/ddnet/listing/options.h"
#include "games/ddnet/moderation/name_rule.h"
#include "games/ddnet/player.h"
#include "games/ddnet/rcon/roles.h"
#include "games/ddnet/rules/hits.h"
#include "games/ddnet/rules/read.h"
#include "games/ddnet/rules/rehearsal.h"
#include "options/types.h"

#include <string.h>

static const char *const scope_names[] = {
    [RCON_SCOPE_NONE] = "none",
    [RCON_SCOPE_ROUTE] = "route",
    [RCON_SCOPE_ALL] = "all",
};

static const struct option_type type_scope = { OPTION_CHOICES(scope_names) };

static const char *const cookies_names[] = {
    [DDNET_COOKIES_AUTO] = "auto",
    [DDNET_COOKIES_ALWAYS] = "always",
    [DDNET_COOKIES_OFF] = "off",
};

static const struct option_type type_cookies = { OPTION_CHOICES(cookies_names) };

/* clang-format off */
static const struct option_row rows[] = {
    { "register", 0, NULL, GROUP_GAME, IN_RELAY, SCOPE_OWN_ROUTE, GAME_SETTING(ddnet, registers),
      &ddnet_type_register, "List the server in the game's browser, under midlane's address",
      "false", "false" },
    { "register_url", 0, "URL", GROUP_GAME, IN_RELAY, SCOPE_ROUTE,
      GAME_SETTING(ddnet, register_url), &ddnet_type_register_url,
      "The master to register with", DDNET_MASTER_URL },
    { "portal", 0, NULL, GROUP_GAME, 0, SCOPE_OWN_ROUTE, GAME_SETTING(ddnet, portals),
      &ddnet_type_portal, "The tunings that send a player from other routes to this one" },
    { "fallback", 0, "ROUTE", GROUP_GAME, IN_RELAY, SCOPE_OWN_ROUTE, GAME_SETTING(ddnet, fallback),
      &ddnet_type_fallback, "Send the players to this route when the server dies" },
    { "public_port", 0, "PORT", GROUP_GAME, IN_RELAY, SCOPE_OWN_ROUTE,
      { OPTION_MEMBER(struct route_spec, public_port), &ddnet_game }, &type_port,
      "The port to list and redirect players to, if a port forward stands in front" },
    { "unique_names", 0, "BOOL", GROUP_GAME, IN_RELAY, SCOPE_ROUTE,
      GAME_SETTING(ddnet, unique_names), &type_switch,
      "Keep players' names unique across routes and instances", "true" },
    { "allow_sixup", 0, NULL, GROUP_GAME, IN_RELAY, SCOPE_ROUTE, GAME_SETTING(ddnet, allow_sixup),
      &type_switch, "Let Teeworlds 0.7 in under --protocol ddnet, as auto does" },
    { "no_query_cache", 0, NULL, GROUP_GAME, IN_RELAY, SCOPE_ROUTE,
      GAME_SETTING(ddnet, query_cache), &type_negated,
      "Pass every browser's query on to the server", "false" },
    { "cookies", 0, "WHEN", GROUP_GAME, IN_RELAY, SCOPE_ROUTE, GAME_SETTING(ddnet, cookies),
      &type_cookies, "Answer handshakes in the server's place: auto (in a flood), always or off",
      "auto" },
    { "rcon_scope", 0, "SCOPE", GROUP_GAME, IN_RELAY, SCOPE_OWN_ROUTE,
      GAME_SETTING(ddnet, rcon_scope), &type_scope,
      "How far the proxy_* commands of the server's staff reach: all, route or none",
      "all", "route" },
    { "rcon_levels", 0, NULL, GROUP_GAME, 0, SCOPE_ROUTE, GAME_SETTING(ddnet, rcon_roles),
      &ddnet_type_roles, "What helpers, moderators, admins and other roles may do" },
    { "rule", 0, NULL, GROUP_GAME, 0, SCOPE_SECTION, GAME_SETTING(ddnet, rules),
      &ddnet_type_rules, "What to do with the messages that match" },
};
/* clang-format on */

static bool join_routes(const struct route_set *set)
{
    return ddnet_network_join(set) && ddnet_rules_read(set);
}

static bool admits_dialect(const struct route_spec *route, const char *dialect)
{
    return ddnet_admits_sixup(route) ||
           strcmp(dialect, ddnet_dialect_name(DDNET_DIALECT_SIXUP)) != 0;
}

static bool registers(const struct route_spec *route)
{
    return ddnet_settings_of(route)->registers;
}

const struct game ddnet_game = {
    .name = "ddnet",
    .title = "DDNet",
    .protocol = &ddnet_protocol,
    .dissector = &ddnet_dissector,
    .abilities = DDNET_PLAYER_ABILITIES | ABILITY_PROBE | ABILITY_DESTINATION,
    .name_rule = &ddnet_name_rule,
    .one_address_warning =
        "the server sees all players at one address, and a DDNet server then refuses the fifth "
        "(give --source-pool a range that is routed back here, or raise its sv_max_clients_per_ip)",
    .fill_fast_table = ddnet_fast_table_fill,
    .classifier = DDNET_CLASSIFIER,
    .admits_dialect = admits_dialect,
    .is_default = true,
    .options = { rows, ARRAY_LEN(rows) },
    .settings_size = sizeof(struct ddnet_settings),
    .check_route = ddnet_register_check,
    .join_routes = join_routes,
    .carry_over = ddnet_rules_carry_over,
    .describe_rule = ddnet_rules_describe,
    .rehearse = ddnet_rules_rehearse,
    .registers = registers,
    .write_route = ddnet_portal_write,
    .log_route = ddnet_portal_log,
};
