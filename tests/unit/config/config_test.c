#include "config/config.h"
#include "model/command.h"

#include "games/ddnet/settings.h"
#include "games/ddnet/wire/message_table.h"
#include "games/game.h"
#include "games/idtech3/settings.h"
#include "support/config_files.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HUB "server = '127.0.0.1:8310'\n"
#define NOVICE "[[route]]\nname = 'novice'\nlisten = '0.0.0.0:8304'\nserver = '192.0.2.7:8303'\n"

#define assert_addr(addr, expected) assert_string_equal(addr_text(addr).text, expected)
#define assert_link(spec, part) assert_contains(link_spec_text(spec), part)

static void a_server_alone_gets_the_documented_defaults(void **state)
{
    struct config *config = config_of(NULL, FLAGS("server", "game.example.org:8310"));
    const struct route_spec *route = config->routes[0];

    assert_int_equal(config->route_count, 1);
    assert_string_equal(route->name, "main");
    assert_addr(&route->listen.addr, "0.0.0.0:8303");
    assert_string_equal(route->server.host, "game.example.org");
    assert_ptr_equal(route->game, &auto_game);
    assert_int_equal(route->timeout_ns, 60 * NS_PER_S);
    assert_int_equal(route->max_sessions, 4096);
    assert_int_equal(ddnet_settings_of(route)->rcon_scope, RCON_SCOPE_ALL);
    assert_int_equal(config->workers, 1);
    assert_int_equal(config->netem_max_bytes, 256 << 20);
    assert_int_equal(config->log.level, LOG_INFO);
    assert_string_equal(config->instance, "proxy");
    assert_true(config->record_inputs);
    assert_null(config->state_dir);
    config_free(config);
}

static void process_keys_reach_their_fields(void **state)
{
    struct config *config = config_of(
        "admin = 'localhost:9'\nworkers = 3\noffload = 'AUTO'\nlog_level = 'warn'\n"
        "log_format = 'json'\nlog_payload = true\nno_color = true\nnetem_max_bytes = '2MiB'\n"
        "report = 'r.json'\ninspect_hide = ['snap', 'input, ping']\nstate_dir = '/srv/state'\n"
        "nats = 'tls://bus:4222'\ninstance = 'eu-1'\nno_record_inputs = true\n",
        NULL);

    assert_int_equal(config->route_count, 0);
    assert_true(config->admin.given);
    assert_addr(&config->admin.addr, "127.0.0.1:9");
    assert_int_equal(config->workers, 3);
    assert_int_equal(config->offload, OFFLOAD_AUTO);
    assert_int_equal(config->log.level, LOG_WARN);
    assert_int_equal(config->log.format, LOG_JSON);
    assert_true(config->log_payload && config->log.no_color && config->inspect.enabled);
    assert_int_equal(config->netem_max_bytes, 2 << 20);
    assert_string_equal(config->report_path, "r.json");
    assert_string_equal(config->inspect.hide, "snap,input,ping");
    assert_string_equal(config->state_dir, "/srv/state");
    assert_string_equal(config->nats_url, "tls://bus:4222");
    assert_string_equal(config->instance, "eu-1");
    assert_false(config->record_inputs);
    config_free(config);
}

static void flags_override_the_top_level_but_not_a_route(void **state)
{
    struct config *config =
        config_of(HUB "timeout = 5\nnetem_up = 'loss=1%'\ndeny = ['10.0.0.0/8', '::1']\n"
                      "proxy_protocol = true\n" NOVICE "timeout = '1.5m'\n",
                  FLAGS("timeout", "7", "netem", "delay=9ms", "deny", "192.0.2.1", "proxy_protocol",
                        "false"));

    assert_int_equal(config->routes[0]->timeout_ns, 7 * NS_PER_S);
    assert_int_equal(config->routes[1]->timeout_ns, 90 * NS_PER_S);
    for (size_t i = 0; i < 2; i++) {
        assert_link(config->routes[i]->netem[UP], "delay=9ms");
        assert_int_equal(access_entries(&config->routes[i]->access, ACCESS_DENY), 1);
        assert_false(config->routes[i]->proxy_protocol);
    }
    config_free(config);
}

static void an_inspect_flag_overrides_a_file_that_has_it_off(void **state)
{
    static const char text[] = HUB "inspect = false\ninspect_hide = 'snap'\n";
    struct config *config = config_of(text, NULL);

    assert_false(config->inspect.enabled);
    config_free(config);
    config = config_of(text, FLAGS("inspect_raw", "true"));
    assert_true(config->inspect.enabled);
    config_free(config);
}

static void a_direction_replaces_the_link_whole_in_either_order(void **state)
{
    struct config *config = config_of(
        HUB "netem_down = 'loss=2%'\nnetem = 'delay=9ms'\n" NOVICE "netem_up = 'off'\n", NULL);

    assert_link(config->routes[0]->netem[UP], "delay=9ms");
    assert_null(strstr(link_spec_text(config->routes[0]->netem[DOWN]), "delay"));
    assert_null(config->routes[1]->netem[UP]);
    assert_link(config->routes[1]->netem[DOWN], "loss=2%");
    config_free(config);
}

static void a_route_inherits_all_but_addresses_recording_and_scope(void **state)
{
    struct config *config =
        config_of("listen = '0.0.0.0:7000-7009'\nserver = 'my-host:7100-7109'\nrecord = 'a.pcap'\n"
                  "public_port = 9\nmax_sessions = 12\nunique_names = false\n"
                  "source_pool_key = 'k'\n[rcon_levels]\nhelper = ['status', 'KICK']\n" NOVICE
                  "source_pool = '10.9.0.0/16'\n[route.rcon_levels]\nadmin = []\n",
                  NULL);
    const struct route_spec *route = config->routes[1];

    assert_int_equal(config->routes[0]->port_count, 10);
    assert_int_equal(route->port_count, 1);
    assert_null(route->record_path);
    assert_int_equal(route->public_port, 0);
    assert_int_equal(ddnet_settings_of(route)->rcon_scope, RCON_SCOPE_ROUTE);
    assert_int_equal(route->max_sessions, 12);
    assert_false(ddnet_settings_of(route)->unique_names);
    assert_true(route->source_pool.has_key);
    assert_int_equal(route->source_pool.mode, POOL_RANGE);
    assert_int_equal(ddnet_settings_of(route)->rcon_roles.items[RCON_HELPER].rights,
                     RIGHT_STATUS | RIGHT_KICK);
    assert_int_equal(ddnet_settings_of(route)->rcon_roles.items[RCON_ADMIN].rights, 0);
    assert_true(ddnet_settings_of(config->routes[0])->rcon_roles.items[RCON_ADMIN].rights &
                RIGHT_BAN);
    config_free(config);
}

static void a_protocol_brings_its_defaults_for_what_nobody_set(void **state)
{
    struct config *config = config_of(HUB "max_sessions = 9\nmaster = 'none'\n" NOVICE
                                          "protocol = 'idtech3'\ngame = 'openarena'\n",
                                      NULL);
    const struct route_spec *route = config->routes[1];

    assert_int_equal(config->routes[0]->timeout_ns, 60 * NS_PER_S);
    assert_int_equal(route->timeout_ns, 120 * NS_PER_S);
    assert_int_equal(route->max_sessions, 9);
    assert_int_equal(idtech3_settings_of(route)->game, GAME_OPENARENA);
    assert_false(idtech3_settings_of(route)->default_masters);
    assert_int_equal(idtech3_settings_of(route)->master_count, 0);
    config_free(config);

    config = config_of(HUB "protocol = 'idtech3'\n" NOVICE "protocol = 'raw'\n", NULL);
    assert_addr(&config->routes[0]->listen.addr, "0.0.0.0:27960");
    assert_int_equal(config->routes[0]->max_sessions, 2048);
    assert_int_equal(config->routes[1]->max_sessions, 4096);
    config_free(config);
}

static void portals_lead_back_and_onward(void **state)
{
    struct config *config = config_of(
        HUB "portal = { tune = 'gravity', value = 1, from = 'novice' }\n" NOVICE
            "[[route]]\nname = 'brutal'\nlisten = '0.0.0.0:8309'\nserver = '127.0.0.1:8319'\n"
            "portal = [{ tune = 'gravity', value = 1 },\n"
            "          { tune = 'gravity', value = 2, from = 'novice' }]\n",
        NULL);
    const struct ddnet_settings *hub = ddnet_settings_of(config->routes[0]);
    const struct ddnet_settings *novice = ddnet_settings_of(config->routes[1]);

    assert_int_equal(hub->portal_count, 1);
    assert_string_equal(hub->portals[0].destination, "brutal");
    assert_int_equal(novice->entrance_count, 0);
    assert_int_equal(novice->portal_count, 2);
    assert_string_equal(novice->portals[0].destination, "main");
    assert_string_equal(novice->portals[1].destination, "brutal");
    config_free(config);
}

static void the_hub_gets_the_portals_as_the_game_truncates_them(void **state)
{
    struct config *config =
        config_of(HUB NOVICE "portal = { tune = 'Ground_Control_Speed', value = 0.53 }\n", NULL);
    const struct ddnet_settings *hub = ddnet_settings_of(config->routes[0]);

    assert_int_equal(hub->portal_count, 1);
    assert_string_equal(hub->portals[0].destination, "novice");
    assert_string_equal(ddnet_tuning_name(hub->portals[0].tune), "ground_control_speed");
    assert_int_equal(hub->portals[0].marker, 52);
    assert_int_equal(ddnet_settings_of(config->routes[1])->portal_count, 0);
    assert_int_equal(ddnet_settings_of(config->defaults)->portal_count, 0);
    config_free(config);
}

static void rules_keep_their_order_and_reach_every_route(void **state)
{
    struct config *config = config_of(
        HUB NOVICE "[[rule]]\nname = 'a'\ndirection = 'server->client'\nmessage = 'Sv_Chat'\n"
                   "contains = 'HELP'\naction = { replace = { text = 'quiet' } }\n"
                   "[[rule]]\nmessage = 'cl_say'\nmatches = '^!n'\nroutes = "
                   "'main'\naction.redirect.to = 'novice'\n"
                   "[[rule]]\nmessage = 'entergame'\naction = { notice = { text = 'welcome' } }\n"
                   "[[rule]]\nmessage = 'sv_motd'\naction = 'drop'\n",
        NULL);
    const struct rule_set *set = ddnet_settings_of(config->routes[0])->rules;
    const struct rule *rules = set->rules;

    assert_ptr_equal(ddnet_settings_of(config->routes[1])->rules, set);
    assert_ptr_equal(ddnet_settings_of(config->defaults)->rules, set);
    assert_int_equal(set->count, 4);
    assert_int_equal(rules[0].message, DDNET_SV_CHAT);
    assert_true(rules[0].directions[DOWN] && !rules[0].directions[UP]);
    assert_string_equal(rules[0].contains, "HELP");
    assert_string_equal(rules[0].argument, "quiet");
    assert_string_equal(rules[1].name, "rule 2");
    assert_non_null(rules[1].matches);
    assert_true(rule_covers_route(&rules[1], "main") && !rule_covers_route(&rules[1], "novice"));
    assert_int_equal(rules[1].action, RULE_REDIRECT);
    assert_int_equal(rules[2].action, RULE_NOTICE);
    assert_int_equal(rules[3].action, RULE_DROP);
    config_free(config);
}

static void paths_in_a_file_start_from_that_file(void **state)
{
    struct config *config;

    assert_int_equal(mkdir("etc", 0700), 0);
    assert_int_equal(mkdir("etc/links", 0700), 0);
    config_file_write("etc/links/lte.trace", "1\n2\n");
    config_file_write("etc/links/day.toml", "[[step]]\nat = 1\nnetem = 'trace=lte.trace'\n");
    config_file_write("etc/hub.toml", HUB "record = 'a.pcap'\nscenario = 'links/day.toml'\n"
                                          "netem = 'trace=links/lte.trace'\n");
    config = config_of(NULL, FLAGS("config", "etc/hub.toml", "report", "r.json"));
    assert_string_equal(config->routes[0]->record_path, "etc/a.pcap");
    assert_string_equal(config->report_path, "r.json");
    assert_int_equal(config->routes[0]->scenario->count, 1);
    config_free(config);
}

static void a_reload_reads_the_file_again_under_the_same_flags(void **state)
{
    struct config *old = config_of(HUB "max_sessions = 1\n", FLAGS("timeout", "7"));
    struct config *next;
    struct error err;

    config_file_write("test.toml", HUB "timeout = 1\n" NOVICE);
    next = config_reload(old, &err);
    assert_int_equal(next->route_count, 2);
    assert_int_equal(next->routes[0]->timeout_ns, 7 * NS_PER_S);
    assert_int_equal(next->routes[0]->max_sessions, 4096);
    config_free(next);

    config_file_write("test.toml", HUB "workers = 0\n");
    assert_null(config_reload(old, &err));
    assert_contains(err.text, "test.toml:2:11: workers: ");
    assert_int_equal(old->routes[0]->max_sessions, 1);
    config_free(old);
}

static enum log_level level_under(const char *own, const char *rust, const char *flag)
{
    struct config *config;
    enum log_level level;

    setenv("MIDLANE_LOG", own, 1);
    setenv("RUST_LOG", rust, 1);
    config = config_of(HUB, flag ? FLAGS("log_level", flag) : NULL);
    level = config->log.level;
    config_free(config);
    unsetenv("MIDLANE_LOG");
    unsetenv("RUST_LOG");
    return level;
}

static void the_log_level_comes_from_the_flag_then_the_environment(void **state)
{
    static const struct {
        const char *filter;
        enum log_level level;
    } cases[] = {
        { "debug", LOG_DEBUG },
        { "TRACE", LOG_DEBUG },
        { "off", LOG_OFF },
        { "ddnet_proxy=debug", LOG_DEBUG },
        { "ddnet_proxy", LOG_DEBUG },
        { "ddnet_proxy::proxy=trace,ddnet_proxy=warn", LOG_DEBUG },
        { "midlane=error, debug", LOG_ERROR },
        { "warn,tokio=trace", LOG_WARN },
        { "error/pattern,debug", LOG_ERROR },
        { "tokio=trace", LOG_INFO },
        { "ddnet_proxy=loud", LOG_INFO },
        { "", LOG_INFO },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(level_under("", cases[i].filter, NULL), cases[i].level);
    assert_int_equal(level_under("warn", "debug", NULL), LOG_WARN);
    assert_int_equal(level_under("nonsense", "debug", "error"), LOG_ERROR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_alone_gets_the_documented_defaults),
        cmocka_unit_test(process_keys_reach_their_fields),
        cmocka_unit_test(flags_override_the_top_level_but_not_a_route),
        cmocka_unit_test(an_inspect_flag_overrides_a_file_that_has_it_off),
        cmocka_unit_test(a_direction_replaces_the_link_whole_in_either_order),
        cmocka_unit_test(a_route_inherits_all_but_addresses_recording_and_scope),
        cmocka_unit_test(a_protocol_brings_its_defaults_for_what_nobody_set),
        cmocka_unit_test(portals_lead_back_and_onward),
        cmocka_unit_test(the_hub_gets_the_portals_as_the_game_truncates_them),
        cmocka_unit_test(rules_keep_their_order_and_reach_every_route),
        cmocka_unit_test(paths_in_a_file_start_from_that_file),
        cmocka_unit_test(a_reload_reads_the_file_again_under_the_same_flags),
        cmocka_unit_test(the_log_level_comes_from_the_flag_then_the_environment),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
