#include "games/idtech3/heartbeat.h"
#include "games/idtech3/idtech3.h"
#include "games/idtech3/probe.h"
#include "games/idtech3/settings.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <string.h>

#define HEARTBEAT "heartbeat EnemyTerritory-1\n"
#define FLATLINE "heartbeat ETFlatline-1\n"

/* Returns the seconds until the next round's first question. */
static unsigned await_probe(struct fake_host *host)
{
    unsigned seconds = 0;

    for (; !host->first[FAKE_ASKED] && seconds < 1000; seconds++)
        fake_advance(host, NS_PER_S);
    return seconds;
}

static void resolve(struct fake_host *host, size_t slot, const char *text)
{
    struct host_addrs addrs = { 0 };
    struct error err;

    assert_true(!text || addr_parse(text, &addrs.of[FAMILY_V4], &err));
    route_resolved(host->route, slot, text ? &addrs : NULL);
}

static void heartbeat_follows_each_answered_probe(void **state)
{
    struct fake_host *host = *state;

    assert_contains(host->log, "ET server 10.0.0.2:27960 is up");
    assert_in_range(await_probe(host), 294, 300);
    fake_drain(host, FAKE_ASKED);
    await_probe(host);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    q3_serve(host, Q3_INFO);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), HEARTBEAT);
    assert_string_equal(addr_text(&host->taken->client).text, Q3_MASTER);
    assert_null(strstr(host->log, "is down"));
}

static void dead_server_gets_one_flatline_and_is_listed_again_when_it_answers(void **state)
{
    struct fake_host *host = *state;

    await_probe(host);
    fake_advance(host, 20 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_ASKED), PROBE_TRIES);
    assert_int_equal(host->events[host->event_count - 1].kind, EVENT_SERVER_DOWN);
    assert_contains(host->log, "ET server 10.0.0.2:27960 is down");
    fake_advance(host, 1000 * NS_PER_S);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), FLATLINE);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    fake_drain(host, FAKE_ASKED);
    assert_in_range(await_probe(host), 1, DOWN_ROUND_NS / NS_PER_S + 1);
    q3_serve(host, Q3_INFO);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), HEARTBEAT);
}

static void stopping_sends_one_flatline_but_only_for_a_listed_server(void **state)
{
    struct fake_host *host = *state;
    struct fake_host *silent = fake_host_new(q3_spec());

    fake_stop(host);
    fake_stop(host);
    fake_advance(host, 1000 * NS_PER_S);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), FLATLINE);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    fake_advance(silent, 1000 * NS_PER_S);
    fake_stop(silent);
    assert_int_equal(fake_drain(silent, FAKE_PUBLIC), 0);
    fake_host_free(silent);
}

static void each_game_has_its_tags_and_masters(void **state)
{
    static const struct {
        size_t masters;
        const char *last;
        size_t repeats;
    } games[GAMES] = {
        [GAME_ET] = { 3, FLATLINE, 0 },
        [GAME_QUAKE3] = { 2, "heartbeat QuakeArena-1\n", 1 },
        [GAME_OPENARENA] = { 2, "heartbeat QuakeArena-1\n", 1 },
        [GAME_RTCW] = { 2, "heartbeat WolfFlatline-1\n", 0 },
        [GAME_URBANTERROR] = { 3, "heartbeat QuakeArena-1\n", 1 },
    };

    for (enum idtech3_game game = 0; game < GAMES; game++) {
        struct route_spec *spec = q3_spec();
        struct endpoint masters[MASTERS_MAX];
        struct fake_host *host;

        idtech3_settings_of(spec)->game = game;
        assert_int_equal(
            game_masters(&(struct idtech3_settings){ .game = game, .default_masters = true },
                         masters),
            games[game].masters);
        host = q3_start(spec, 1);
        fake_stop(host);
        assert_string_equal(q3_take(host, FAKE_PUBLIC), games[game].last);
        assert_int_equal(fake_drain(host, FAKE_PUBLIC), games[game].repeats);
        fake_host_free(host);
    }
}

static void names_resolve_each_round_and_a_failure_keeps_the_address(void **state)
{
    struct route_spec *spec = q3_spec();
    struct fake_host *host;

    idtech3_settings_of(spec)->default_masters = true;
    host = q3_start(spec, 1);
    assert_string_equal(host->lookups[1].host, "etmaster.net");
    resolve(host, 0, "198.51.100.1:27950");
    resolve(host, 1, "198.51.100.1:27950");
    resolve(host, 2, NULL);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
    assert_contains(host->log, "cannot resolve a master");

    await_probe(host);
    resolve(host, 0, NULL);
    resolve(host, 1, "198.51.100.2:27950");
    q3_serve(host, Q3_INFO);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 2);
    resolve(host, 2, "198.51.100.3:27950");
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
    fake_stop(host);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 3);
    fake_host_free(host);
}

static void changed_masters_get_a_flatline_or_a_heartbeat(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = q3_spec();

    idtech3_settings_of(next)->masters[0].addr.port++;
    fake_reload(host, next);
    fake_advance(host, 0);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), FLATLINE);
    assert_int_equal(host->taken->client.port, 27950);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), HEARTBEAT);
    assert_int_equal(host->taken->client.port, 27951);
    fake_reload(host, NULL);
    fake_advance(host, 0);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
}

static void check_is_answered_through_forgeries_and_a_ban(void **state)
{
    struct fake_host *host = *state;

    fake_ban(host, &(struct sanction){ 0 });
    for (int i = 0; i < 5000; i++)
        q3_say(host, Q3_MASTER, UP, "getinfo forged");
    fake_drain(host, FAKE_PUBLIC);
    q3_say(host, Q3_MASTER, UP, "getInfo real");
    assert_contains(q3_take(host, FAKE_PUBLIC), "\\challenge\\real\\");
    assert_int_equal(q3_say(host, Q3_MASTER, UP, "getstatus"), DROP_QUERY_LIMIT);
}

static void server_that_is_busy_with_challenges_stays_listed(void **state)
{
    struct fake_host *host = *state;

    await_probe(host);
    for (int second = 0; second < 8; second++) {
        q3_say(host, "192.0.2.1:1", UP, "getchallenge");
        q3_say(host, "192.0.2.1:1", DOWN, "challengeResponse 1");
        fake_advance(host, NS_PER_S);
    }
    assert_string_equal(q3_take(host, FAKE_PUBLIC), HEARTBEAT);
    q3_say(host, Q3_MASTER, UP, "getinfo real");
    fake_advance(host, NS_PER_S);
    assert_contains(q3_take(host, FAKE_PUBLIC), "\\challenge\\real\\");
    fake_advance(host, 400 * NS_PER_S);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), FLATLINE);
}

static void round_during_a_rush_of_joins_takes_no_token_and_still_announces(void **state)
{
    struct fake_host *host = *state;

    fake_advance(host, 10 * NS_PER_S);
    for (int i = 0; i < 4; i++)
        q3_join(host, "192.0.2.1:1", 1);
    idtech3_settings_of(host->shard->spec)->heartbeat_ns /= 2;
    fake_reload(host, NULL);
    fake_advance(host, 0);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 0);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), HEARTBEAT);
}

static void masters_name_is_limited_between_checks(void **state)
{
    struct fake_host *host = *state;
    int refused = 0;

    fake_advance(host, CHECK_WINDOW_NS);
    for (int i = 0; i < 100; i++)
        refused += q3_say(host, Q3_MASTER, UP, "getinfo forged") == DROP_QUERY_LIMIT;
    assert_int_equal(refused, 95);
}

static void check_is_logged_and_its_absence_warned_of(void **state)
{
    struct fake_host *host = *state;

    q3_say(host, Q3_MASTER, UP, "getinfo abc");
    await_probe(host);
    assert_contains(host->log, "master checked the server");
    assert_null(strstr(host->log, "no master"));
    q3_serve(host, Q3_INFO);
    fake_advance(host, CHECK_WINDOW_NS);
    assert_contains(host->log, "no master has checked");
}

#define ROUTE_TEST(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROUTE_TEST(heartbeat_follows_each_answered_probe),
        ROUTE_TEST(dead_server_gets_one_flatline_and_is_listed_again_when_it_answers),
        ROUTE_TEST(stopping_sends_one_flatline_but_only_for_a_listed_server),
        cmocka_unit_test(each_game_has_its_tags_and_masters),
        cmocka_unit_test(names_resolve_each_round_and_a_failure_keeps_the_address),
        ROUTE_TEST(changed_masters_get_a_flatline_or_a_heartbeat),
        ROUTE_TEST(check_is_answered_through_forgeries_and_a_ban),
        ROUTE_TEST(server_that_is_busy_with_challenges_stays_listed),
        ROUTE_TEST(round_during_a_rush_of_joins_takes_no_token_and_still_announces),
        ROUTE_TEST(masters_name_is_limited_between_checks),
        ROUTE_TEST(check_is_logged_and_its_absence_warned_of),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
