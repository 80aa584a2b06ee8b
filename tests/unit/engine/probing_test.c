#include "config/defaults.h"
#include "engine/probing.h"
#include "games/game.h"
#include "games/idtech3/probe.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <string.h>

#define CONNLESS                                                                                   \
    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"                                                     \
    "inf3"

static struct route_spec *with_server(struct route_spec *spec, const char *server)
{
    struct error err;

    assert_true(endpoint_parse(server, &spec->server, &err));
    return spec;
}

/* DDNet's probe has no hook, and is sent only on request. */
static int plain_setup(void **state)
{
    *state = fake_host_new(with_server(route_spec_new(&auto_game), "10.0.0.2:8303"));
    return 0;
}

static void answer(struct fake_host *host, const char *text)
{
    fake_answer(host, text, strlen(text));
}

static void two_requests_share_a_probe_that_only_its_answer_ends(void **state)
{
    struct fake_host *host = *state;

    answer(host, CONNLESS);
    assert_true(route_probe(host->route));
    assert_true(route_probe(host->route));
    answer(host, "junk");
    assert_int_equal(host->shard->backend->health, HEALTH_UNKNOWN);
    answer(host, CONNLESS);
    fake_advance(host, 10 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 1);
    assert_int_equal(host->event_count, 1);
    assert_int_equal(host->shard->backend->health, HEALTH_UP);
}

static void requested_probe_goes_on_with_a_new_server(void **state)
{
    struct fake_host *host = *state;

    route_probe(host->route);
    fake_reload(host, with_server(route_spec_new(&auto_game), "10.0.0.3:8303"));
    fake_drain(host, FAKE_ASKED);
    fake_advance(host, 300 * NS_PER_MS);
    assert_string_equal(addr_text(&fake_take(host, FAKE_ASKED)->server).text, "10.0.0.3:8303");
    fake_advance(host, 900 * NS_PER_MS);
    assert_int_equal(host->shard->backend->health, HEALTH_DOWN);
}

static void traffic_shows_health_where_probes_are_rare(void **state)
{
    struct fake_host *host = *state;

    probing_refused(host->shard->backend);
    assert_int_equal(host->shard->backend->health, HEALTH_DOWN);
}

static void traffic_does_not_overrule_regular_probes(void **state)
{
    struct fake_host *host = *state;

    probing_refused(host->shard->backend);
    assert_int_equal(host->shard->backend->health, HEALTH_UP);
}

static void new_server_gets_all_its_tries_and_comes_up_by_any_answer(void **state)
{
    struct fake_host *host = *state;

    fake_advance(host, 20 * NS_PER_S);
    route_probe(host->route);
    fake_advance(host, 2 * NS_PER_S);
    fake_drain(host, FAKE_ASKED);
    fake_reload(host, with_server(q3_spec(), "10.0.0.3:27960"));
    assert_int_equal(host->shard->backend->health, HEALTH_UNKNOWN);
    fake_advance(host, 20 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_ASKED), PROBE_TRIES);
    assert_int_equal(host->shard->backend->health, HEALTH_DOWN);
    q3_say(host, "192.0.2.1:1", UP, "getinfo");
    assert_true(q3_serve(host, Q3_INFO));
    assert_int_equal(host->shard->backend->health, HEALTH_UP);
}

static bool answers(const struct probe *probe, const char *text)
{
    return probe_is_answer(probe, (const uint8_t *)text, strlen(text));
}

static void probe_needs_no_route(void **state)
{
    struct probe probe = { .format = &idtech3_probe, .token = 0xabc };
    char question[PROBE_QUESTION_MAX];

    for (int i = 0; i < PROBE_TRIES; i++) {
        struct writer w = writer_of(question, sizeof question);

        assert_int_equal(probe_step(&probe, NULL, &w), PROBE_PENDING);
        assert_string_equal(writer_finish(&w), OOB_MARKER "getinfo 00000abc");
    }
    assert_int_equal(probe_step(&probe, NULL, &(struct writer){ 0 }), PROBE_SILENT);
    assert_true(answers(&probe, OOB_MARKER "infoResponse\n\\challenge\\00000abc"));
    assert_false(answers(&probe, OOB_MARKER "infoResponse\n\\challenge\\00000abd"));
    assert_false(answers(&probe, OOB_MARKER "statusResponse\n\\challenge\\00000abc"));
}

#define PLAIN_TEST(name) cmocka_unit_test_setup_teardown(name, plain_setup, q3_teardown)
#define REGULAR_TEST(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PLAIN_TEST(two_requests_share_a_probe_that_only_its_answer_ends),
        PLAIN_TEST(requested_probe_goes_on_with_a_new_server),
        PLAIN_TEST(traffic_shows_health_where_probes_are_rare),
        REGULAR_TEST(traffic_does_not_overrule_regular_probes),
        REGULAR_TEST(new_server_gets_all_its_tries_and_comes_up_by_any_answer),
        cmocka_unit_test(probe_needs_no_route),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
