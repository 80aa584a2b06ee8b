/* What a config file must not say, and how it is told so. */
#include "config/config.h"

#include "base/writer.h"
#include "support/config_files.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

/* One line, four lines, and two lines. */
#define HUB "server = '127.0.0.1:8310'\n"
#define ROUTE(name, listen, server)                                                                \
    "[[route]]\nname = '" name "'\nlisten = '" listen "'\nserver = '" server "'\n"
#define RULE(message) "[[rule]]\nmessage = '" message "'\n"

#define NOVICE ROUTE("novice", "0.0.0.0:8304", "192.0.2.7:8303")
#define BRUTAL ROUTE("brutal", "0.0.0.0:8305", "192.0.2.8:8303")
#define PORTAL(value) "portal = { tune = 'ground_control_speed', value = " value " }\n"

static void refused(const char *text, const char *message)
{
    struct error err;

    if (config_try(MODE_RELAY, text, NULL, &err))
        fail_msg("accepted:\n%.500s", text);
    assert_contains(err.text, message);
}

static void unknown_and_misplaced_keys(void **state)
{
    refused(HUB "max-sessions = 1",
            "test.toml:2:1: unknown key \"max-sessions\" (did you mean \"max_sessions\"?)");
    refused(HUB "[[routes]]", ":2:3: unknown key \"routes\" (did you mean \"route\"?)");
    refused(HUB NOVICE " potral = 1", ":6:2: unknown key \"potral\" (did you mean \"portal\"?)");
    refused(HUB "\"timeout\\u0000\" = 1", ":2:1: unknown key");
    refused(HUB "[rcon_levels]\nmoderators = []", ":3:1: unknown key \"moderators\" (did you");
    refused(HUB "[rcon_levels]\ntimeout = 1", "\"timeout\" (use helper, moderator, admin or");
    refused(HUB "[rcon_levels]\nvip = []\nVIP = []", "this role is named twice");
    refused(HUB
            "rcon_levels = {a=[],b=[],c=[],d=[],e=[],f=[],g=[],h=[],i=[],j=[],k=[],l=[],m=[],n=[]}",
            "one role more than the limit of 16");
    refused(HUB NOVICE "workers = 2", ":6:1: \"workers\" is not a route's own (move it to the top");
    refused(HUB PORTAL("1"), ":2:10: portal: at the top level it leads to \"main\"");
    refused(HUB "config = 'b.toml'", ":2:1: \"config\" is only a flag");
    refused(HUB "allow_to = '::/0'", ":2:1: \"allow_to\" is only a flag, of `midlane lab`");
    refused(HUB "control = '10.0.0.1:1'", ":2:1: \"control\" is only for `midlane et`");
    refused(HUB "game = 'rtcw'", ":2:8: game: only the protocol \"idtech3\"");
    refused(HUB NOVICE "master = 'none'", ":6:10: master: only the protocol \"idtech3\"");
    refused(HUB "[route]", ":2:1: route: expected an array of tables, found a table (write [[");
}

static void bad_values(void **state)
{
    refused(HUB "timeout = '5x'", ":2:11: timeout: \"5x\" has an unknown unit");
    refused(HUB "timeout = 0", ":2:11: timeout: \"0\" is out of range");
    refused(HUB "timeout = nan", ":2:11: timeout: \"nan\" is not a number");
    refused(HUB "max_sessions = -1", ":2:16: max_sessions: \"-1\" is not a whole number");
    refused(HUB "record = true", ":2:10: record: expected a string, found a boolean");
    refused(HUB "record = \"a\\u0000b\"", ":2:10: record: the string holds a NUL");
    refused(HUB "inspect = 'yes'", ":2:11: inspect: expected true or false, found a string");
    refused(HUB "netem = 'loss=5'", ":2:9: netem: ");
    refused(HUB "allow = ['::1',\n  '10.0.0.0/33']", ":3:3: allow: \"10.0.0.0/33\" has a bad");
    refused(HUB "allow = [1]", ":2:10: allow: expected a string or an array of strings");
    refused(HUB "allow = ''", ":2:9: allow: \"\" has an empty item");
    refused(HUB "instance = 'a.b'", ":2:12: instance: \"a.b\" cannot be a name");
    refused(HUB "rcon_levels.admin = 'fly'", ":2:21: admin: \"fly\" is not known (use status,");
    refused(HUB "scenario = 'gone.toml'", ":2:12: scenario: cannot read \"gone.toml\"");
    refused(HUB "source_pool = 'fd00::/64'", ":1:10: server: \"127.0.0.1:8310\" cannot be reached");
}

static void a_nats_url_is_never_quoted(void **state)
{
    static const char *const texts[] = {
        HUB "nats = 'http://me:hunter2@bus'",
        HUB "nats = nats://me:hunter2@bus",
        HUB "nats = hunter2@bus",
        HUB "nats = 'nats://me:hunter2@bus",
        HUB "nats = ['nats://hunter2@bus']",
        HUB "nat = 'nats://me:hunter2@bus'",
    };

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct error err;

        assert_null(config_try(MODE_RELAY, texts[i], NULL, &err));
        assert_contains(err.text, "test.toml:2:");
        assert_null(strstr(err.text, "hunter2"));
    }
}

static void routes_that_lack_something(void **state)
{
    refused("# empty", ":1:1: there is nothing to relay");
    refused("listen = '0.0.0.0:1'\n" NOVICE, ":1:10: listen: this is for the route \"main\"");
    refused(HUB "[[route]]\nname = 'a'", ":2:1: \"listen\" is missing");
    refused(HUB ROUTE("a b", "0.0.0.0:1", "b:1"), ":3:8: name: \"a b\" cannot be a name");
    refused(HUB "listen = '0.0.0.0:7000-7009'", ":1:10: server: the port ranges differ in length");
    refused(HUB "listen = '0.0.0.0:9-1'", ":2:10: listen: \"9-1\" is not a range of ports");
    refused(HUB "listen = '0.0.0.0:0000901-0000902'", "\"0000901-0000902\" is not a range of");
    refused(HUB "listen = '0.0.0.0:1-2000'", "more ports than the limit of 1024");
}

static void routes_that_collide(void **state)
{
    refused(HUB NOVICE ROUTE("novice", "0.0.0.0:9", "b:1"),
            ":7:8: name: \"novice\" is a duplicate");
    refused(HUB ROUTE("main", "0.0.0.0:9", "b:1"), ":3:8: name: \"main\" is a duplicate");
    refused(HUB NOVICE ROUTE("b", "[::]:8304", "b:1"),
            ":8:10: listen: \"[::]:8304\" clashes with the port of the route \"novice\"");
    refused(HUB ROUTE("b", "127.0.0.1:8300-8303", "b:1-4"),
            ":4:10: listen: \"127.0.0.1:8300-8303\" clashes with the port of the hub");
    refused(HUB NOVICE PORTAL("1") "public_port = 8303",
            ":7:15: public_port: players reach the hub, the route \"main\" on port 8303 too");
    refused(HUB NOVICE "public_port = 8303", ":6:15: public_port: players reach the hub");
    refused(HUB "record = 'a'\n" NOVICE "record = 'a'",
            ":7:10: record: the route \"main\" records");
}

static void routes_that_point_at_themselves(void **state)
{
    refused("server = '127.0.0.1:8303'", ":1:10: server: \"127.0.0.1:8303\" is where the route");
    refused(HUB ROUTE("a", "[::]:9", "127.0.0.9:9"), "points at itself");
    refused(HUB ROUTE("a", "127.0.0.1:9", "0.0.0.0:9"), "points at itself");
    refused(HUB ROUTE("a", "10.0.0.1:1-9", "10.0.0.1:9-17"), "points at itself");
    refused(HUB ROUTE("a", "0.0.0.0:9", "127.0.0.1:8303") ROUTE("b", "0.0.0.0:8310", "127.0.0.1:9"),
            ":9:10: server: \"127.0.0.1:9\" is a route that leads back here");
    config_free(config_of(HUB ROUTE("chained", "0.0.0.0:9", "127.0.0.1:8303")
                              ROUTE("apart", "127.0.0.1:7", "127.0.0.2:7")
                                  ROUTE("remote", "0.0.0.0:8", "192.0.2.1:8"),
                          NULL));
}

static void bad_portals(void **state)
{
    refused(HUB NOVICE PORTAL("1, from = 'nowhere'"), ":6:10: portal: there is no route \"nowhere");
    refused(HUB NOVICE PORTAL("1, from = 'novice'"), ":6:10: portal: it leads from \"novice\" to");
    refused(HUB NOVICE PORTAL("1, from = 7"), "from: expected a string");
    refused(HUB NOVICE "portal = [1]", "expected a table");
    refused(HUB NOVICE "fallback = 'lobby'", ":6:12: fallback: there is no route \"lobby\"");
    refused(HUB "server_timeout = 3", ":2:18: server_timeout: \"3\" is too short");
    refused(HUB "fallback = 'main'", ":2:12: fallback: it leads from \"main\" to itself");
    refused("fallback = 'novice'\n" NOVICE, ":1:12: fallback: this is for the route");
    refused(HUB NOVICE PORTAL("12.341") BRUTAL PORTAL("12.349"),
            ":11:10: portal: the marker ground_control_speed = 12.34 already leads to \"novice\"");
    refused(HUB NOVICE PORTAL("10.004"), ":6:51: value: 10.004 is the default of ground_control");
    refused(HUB NOVICE "portal = { tune = 'player_hooking', value = 0 }",
            ":6:45: value: the server sets player_hooking to 0");
    refused(HUB NOVICE PORTAL("1e30"), ":6:51: value: 1e+30 does not fit");
    refused(HUB NOVICE PORTAL("'1'"), ":6:51: value: expected a number, found a string");
    refused(HUB NOVICE "portal = { tune = 'gravty', value = 1 }", ":6:19: tune: ");
    refused(HUB NOVICE "portal = { tune = 'gravty', value = 1 }", "gravity");
    refused(HUB NOVICE "portal = { tune = 'gravity' }", ":6:10: portal: \"value\" is missing");
    refused(NOVICE PORTAL("1"), ":5:10: portal: there is no hub");
    refused(HUB NOVICE PORTAL("1") "protocol = 'raw'", ":6:10: portal: a portal cannot lead to");
    refused(HUB "protocol = 'raw'\n" NOVICE PORTAL("1") "protocol = 'auto'", "the hub has the");
}

static void bad_rates_and_punishments(void **state)
{
    refused(HUB RULE("cl_say") "over = '5/10s'", ":4:8: over: \"5/10s\" is not a rate (such as");
    refused(HUB RULE("cl_say") "over = 5", "over: expected a rate");
    refused(HUB RULE("cl_say") "over = '0 in 10s'", "256");
    refused(HUB RULE("cl_say") "over = '257 in 10s'", "256");
    refused(HUB RULE("cl_say") "over = '5 in 0s'", "is not from 1ms to 24h");
    refused(HUB RULE("cl_say") "over = '5 in 10x'", "use us, ms, s, m or h");
    refused(HUB RULE("cl_say") "repeats = true", ":4:11: repeats: how many is not said");
    refused(HUB RULE("cl_kill") "over = '1 in 1s'\nrepeats = true", "CL_KILL has no text");
    refused(HUB RULE("cl_say") "action = 'mute'", "(write { mute = { seconds = 60,");
    refused(HUB RULE("cl_say") "action = { mute = {} }", "\"seconds\" is missing");
    refused(HUB RULE("cl_say") "action = { mute = { seconds = -1 } }", "-1 is not from 0");
    refused(HUB RULE("cl_say") "action = { kick = { raeson = '' } }", "did you mean \"reason\"");
    refused(HUB RULE("sv_chat") "action = 'kick'", "would kick whoever receives SV_CHAT");
    refused(HUB RULE("name") "direction = 'server->client'", "name never travels");
    refused(HUB RULE("clan") "action = { replace = { text = 'twelve bytes' } }",
            "a clan has at most 11 bytes, and this has 12");
    refused(HUB RULE("name") "action = { redirect = { to = 'main' } }",
            "the name would match again on arriving at \"main\"");
}

static void bad_rules(void **state)
{
    refused(HUB RULE("sv_caht") "action = 'log'", ":3:11: message: ");
    refused(HUB RULE("sv_chat") "contain = 'a'", ":4:1: unknown key \"contain\" (did you mean");
    refused(HUB RULE("sv_chat"), ":2:1: \"action\" is missing");
    refused(HUB RULE("sv_chat") "direction = 'up'", ":4:13: direction: \"up\" is not known");
    refused(HUB RULE("sv_chat") "direction = 'client->server'", "SV_CHAT never travels");
    refused(HUB RULE("sv_chat") "matches = 'a('", ":4:11: matches: \"a(\" is not a regular");
    refused(HUB RULE("sv_chat") "routes = ['main', 'mian']",
            ":4:19: there is no route \"mian\" (did you mean \"main\"?)");
    refused(HUB RULE("sv_chat") "routes = []", ":4:10: routes: the list is empty");
    refused(HUB RULE("sv_chat") "action = 'ban'", ":4:10: action: \"ban\" is not known");
    refused(HUB RULE("sv_chat") "action = 'notice'", "(write { notice = { text = \"...\" } })");
    refused(HUB RULE("sv_chat") "action = { drop = true }", "\"drop\" takes nothing");
    refused(HUB RULE("sv_chat") "action = { log = 1, drop = 1 }", "expected one action");
    refused(HUB RULE("sv_chat") "action = { notice = {} }", ":4:21: notice: \"text\" is missing");
    refused(HUB RULE("cl_say") "action = { redirect = { to = 'elsewhere' } }",
            ":4:30: to: there is no route \"elsewhere\"");
    refused(HUB RULE("input") "action = { replace = { text = 'a' } }",
            ":4:22: replace: INPUT has no text");
    refused(HUB RULE("input") "contains = 'a'", ":4:12: contains: INPUT has no text");
    refused(HUB RULE("input") "name = 'a'\naction = 'log'\n" RULE("input") "name = 'a'",
            ":8:8: name: \"a\" is a duplicate");
}

static void routes_have_a_limit(void **state)
{
    enum { SIZE = ROUTES_MAX * 100 };
    struct writer w = writer_of(malloc(SIZE), SIZE);
    struct config *config;

    writer_text(&w, HUB);
    for (int i = 1; i < ROUTES_MAX; i++)
        writer_printf(&w, ROUTE("r%d", "0.0.0.0:%d", "192.0.2.1:1"), i, i);
    config = config_of(writer_finish(&w), NULL);
    assert_int_equal(config->route_count, ROUTES_MAX);
    config_free(config);
    writer_text(&w, NOVICE);
    refused(writer_finish(&w), "more than the limit of 1023");
    free(w.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_and_misplaced_keys),
        cmocka_unit_test(bad_values),
        cmocka_unit_test(a_nats_url_is_never_quoted),
        cmocka_unit_test(routes_that_lack_something),
        cmocka_unit_test(routes_that_collide),
        cmocka_unit_test(routes_that_point_at_themselves),
        cmocka_unit_test(bad_portals),
        cmocka_unit_test(bad_rules),
        cmocka_unit_test(bad_rates_and_punishments),
        cmocka_unit_test(routes_have_a_limit),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
