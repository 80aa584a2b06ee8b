#include "config/config.h"

#include "config/route_json.h"
#include "support/config_files.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#define ROUTE(more) "{'name': 'a', 'listen': '[::]:9', 'server': 'b:9', " more "}"
#define TOP_LEVEL "admin = '127.0.0.1:0'\nmax_sessions = 12\nsource_pool_key = 'hunter2'\n"

/* JSON with ' for ". */
static json_t *json_of(const char *text)
{
    char *copy = strdup(text);
    json_t *json;

    assert_non_null(copy);
    for (char *c = strchr(copy, '\''); c; c = strchr(c, '\''))
        *c = '"';
    json = json_loads(copy, 0, NULL);
    assert_non_null(json);
    free(copy);
    return json;
}

static json_t *through_a_route(const struct config *config, json_t *object)
{
    char field[CONFIG_FIELD_SIZE];
    struct error err;
    struct route_spec *route = config_route_from_json(config, object, field, &err);
    json_t *shown;

    if (!route)
        fail_msg("%s", err.text);
    shown = config_route_to_json(route);
    route_spec_unref(route);
    return shown;
}

static void every_key_comes_back_as_it_was_given(void **state)
{
    static const char *const routes[] = {
        ROUTE("'protocol': 'ddnet', 'timeout': 0.5, 'max_sessions_per_ip': 4, "
              "'max_packet_rate': 200, 'allow': ['10.0.0.0/8', '::1'], 'deny': ['10.0.0.1'], "
              "'source_pool': '10.9.0.0/16', 'proxy_protocol': true, 'netem_up': 'delay=5ms', "
              "'netem_seed': '18446744073709551615', 'record_max_size': '5MiB', "
              "'portal': {'tune': 'gravity', 'value': 12.34}, 'public_port': 99, "
              "'register': true, 'register_url': 'http://[::1]:8080/a?b', "
              "'unique_names': false, 'rcon_scope': 'none', 'cookies': 'always', "
              "'rcon_levels': {'helper': [], 'moderator': ['kick'], 'admin': ['status', 'bans'], "
              "'operator': ['mute']}"),
        ROUTE("'protocol': 'idtech3', 'game': 'rtcw', 'master': ['m.test:1', '[::1]:2'], "
              "'heartbeat_interval': 30, 'rcon_from': ['::/0'], 'no_punkbuster': true, "
              "'no_query_cache': true, 'netem': 'loss=2%', 'netem_seed': 0, 'source_pool': 'off'"),
        "{'name': 'a', 'listen': '0.0.0.0:7000-7019', 'server': 'my-host:8000-8019'}",
    };
    struct config *config = config_of(TOP_LEVEL, NULL);

    for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
        json_t *given = json_of(routes[i]);
        json_t *shown = through_a_route(config, given);
        json_t *again = through_a_route(config, shown);
        const char *key;
        json_t *value;

        json_object_foreach (given, key, value)
            if (!json_equal(value, json_object_get(shown, key)))
                fail_msg("%s came back changed", key);
        assert_true(json_equal(shown, again));
        assert_int_equal(json_integer_value(json_object_get(shown, "max_sessions")), 12);
        assert_null(json_object_get(shown, "source_pool_key"));
        json_decref(given);
        json_decref(shown);
        json_decref(again);
    }
    config_free(config);
}

static void a_refusal_names_the_field(void **state)
{
    static const char *const cases[][3] = {
        { "[]", "", "expected an object" },
        { "{'name': 'a', 'listen': '[::]:9'}", "server", "\"server\" is missing" },
        { ROUTE("'timeuot': 1"), "timeuot", "did you mean \"timeout\"" },
        { ROUTE("'timeout': 'soon'"), "timeout", "timeout: \"soon\" is not a number" },
        { ROUTE("'allow': [null]"), "allow", "an array holds null" },
        { ROUTE("'workers': 2"), "workers", "is not a route's own" },
        { ROUTE("'portal': {'tune': 'gravity', 'value': 0.5}"), "portal", "is the default" },
        { ROUTE("'record': 'a.pcap'"), "record", "no setting that names a file" },
        { ROUTE("'scenario': 'test.toml'"), "scenario", "no setting that names a file" },
        { ROUTE("'netem_up': 'trace=test.toml'"), "netem_up", "file" },
        { "{'name': 'a', 'listen': '[::]:9', 'server': '[::1]:9'}", "server", "points at itself" },
    };
    struct config *config = config_of(TOP_LEVEL, NULL);

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *object = json_of(cases[i][0]);
        char field[CONFIG_FIELD_SIZE];
        struct error err;

        assert_null(config_route_from_json(config, object, field, &err));
        assert_string_equal(field, cases[i][1]);
        assert_contains(err.text, cases[i][2]);
        json_decref(object);
    }
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_comes_back_as_it_was_given),
        cmocka_unit_test(a_refusal_names_the_field),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
