#include "cli/flags/flags.h"

#include "cli/serve.h"
#include "games/game.h"
#include "games/idtech3/settings.h"
#include "support/config_files.h"
#include "support/test.h"

#include <string.h>

#define ARGV(...) ((const char *[]){ "command", __VA_ARGS__, NULL })
#define assert_addr(addr, expected) assert_string_equal(addr_text(addr).text, expected)

static int count_words(const char **argv)
{
    int argc = 0;

    while (argv[argc])
        argc++;
    return argc;
}

static struct config *config_from(enum config_mode mode, const char **argv, struct arguments *rest)
{
    const struct usage usage = { .name = "midlane" };
    int status;
    struct config *config =
        flags_config(mode, &usage, count_words(argv), (char **)argv, rest, &status);

    assert_non_null(config);
    return config;
}

static void own_flags_mix_with_arguments(void **state)
{
    const char *port = NULL;
    bool json = false;
    const struct flag flags[] = {
        { "port", 'p', "N", "", &port },
        { "json", 0, NULL, "", NULL, &json },
    };
    const struct usage usage = { "midlane x", .flags = flags, .flag_count = 2, .max_arguments = 3 };
    const char **argv = ARGV("a", "--port=1", "-", "-p", "-2", "--json", "--", "--port");
    struct arguments rest;
    int status;

    assert_true(flags_parse(&usage, count_words(argv), (char **)argv, &rest, &status));
    assert_string_equal(port, "-2");
    assert_true(json);
    assert_int_equal(rest.count, 3);
    assert_string_equal(rest.items[0], "a");
    assert_string_equal(rest.items[1], "-");
    assert_string_equal(rest.items[2], "--port");
    assert_null(rest.items[3]);

    argv = ARGV("--json=1");
    assert_false(flags_parse(&usage, 2, (char **)argv, NULL, &status));
    assert_int_equal(status, EXIT_USAGE);
}

static void values_may_be_attached_or_apart(void **state)
{
    struct config *config =
        config_from(MODE_RELAY,
                    ARGV("-l[::]:1", "-s", "b:2", "-t=3", "--max-sessions=9", "--max-sessions", "4",
                         "--allow", "::1,10.0.0.0/8", "--allow=::2", "--inspect-raw"),
                    NULL);
    const struct route_spec *route = config->routes[0];

    assert_addr(&route->listen.addr, "[::]:1");
    assert_string_equal(route->server.host, "b");
    assert_int_equal(route->timeout_ns, 3 * NS_PER_S);
    assert_int_equal(route->max_sessions, 4);
    assert_int_equal(access_entries(&route->access, ACCESS_ALLOW), 3);
    assert_true(config->inspect.enabled && config->inspect.raw);
    config_free(config);
}

static void et_relays_its_upstream_with_its_own_defaults(void **state)
{
    struct config *config = config_from(
        MODE_ET, ARGV("--master", "a:1", "10.0.0.2:27960", "--master=b:1", "--debug"), NULL);
    const struct route_spec *route = config->routes[0];

    assert_ptr_equal(route->game, &idtech3_game);
    assert_addr(&route->listen.addr, "0.0.0.0:27960");
    assert_addr(&route->server.addr, "10.0.0.2:27960");
    assert_int_equal(route->timeout_ns, 120 * NS_PER_S);
    assert_int_equal(idtech3_settings_of(route)->master_count, 2);
    assert_int_equal(config->log.level, LOG_DEBUG);
    assert_string_equal(config->state_dir, "/var/lib/etrelay");
    assert_true(config->state_dir_lazy);
    config_free(config);

    config = config_from(MODE_ET, ARGV("--control", "10.0.0.1:9", "--ports", "100-109"), NULL);
    assert_int_equal(config->route_count, 0);
    assert_true(config->et.control.given && idtech3_settings_of(config->defaults)->default_masters);
    assert_int_equal(config->et.first_port, 100);
    assert_int_equal(config->et.last_port, 109);
    config_free(config);
}

static void the_labs_arguments_join_the_link_spec(void **state)
{
    struct config *config = config_from(MODE_LAB, ARGV("100", "10", "--netem", "dup=1%"), NULL);
    const struct route_spec *route = config->routes[0];
    struct link_spec *expected;
    struct error err;

    assert_true(link_spec_parse("dup=1%,delay=100ms,loss=10%", NULL, &expected, &err));
    assert_true(link_spec_equal(route->netem[UP], expected));
    assert_true(link_spec_equal(route->netem[DOWN], expected));
    assert_int_equal(route->transport, TRANSPORT_LAB);
    assert_ptr_equal(route->game, &raw_game);
    assert_addr(&route->listen.addr, "127.0.0.1:8300");
    link_spec_unref(expected);
    config_free(config);
}

static void run_leaves_the_programs_flags_alone(void **state)
{
    const char **argv = ARGV("--netem", "loss=1%", "game", "--netem", "--", "-h");
    struct arguments program;
    struct config *config = config_from(MODE_RUN, argv, &program);

    assert_int_equal(program.count, 4);
    assert_string_equal(program.items[0], "game");
    assert_string_equal(program.items[3], "-h");
    assert_null(program.items[4]);
    assert_non_null(config->routes[0]->netem[UP]);
    config_free(config);
}

static void the_demo_has_a_bad_link_unless_told_otherwise(void **state)
{
    struct config *config = config_from(MODE_DEMO, ARGV("--no-color"), NULL);

    assert_contains(link_spec_text(config->routes[0]->netem[DOWN]), "loss");
    config_free(config);
    config = config_from(MODE_DEMO, ARGV("--netem", "off"), NULL);
    assert_null(config->routes[0]->netem[DOWN]);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_flags_mix_with_arguments),
        cmocka_unit_test(values_may_be_attached_or_apart),
        cmocka_unit_test(et_relays_its_upstream_with_its_own_defaults),
        cmocka_unit_test(the_labs_arguments_join_the_link_spec),
        cmocka_unit_test(run_leaves_the_programs_flags_alone),
        cmocka_unit_test(the_demo_has_a_bad_link_unless_told_otherwise),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
