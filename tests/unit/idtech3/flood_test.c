#include "games/idtech3/flood.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <stdio.h>

#define ALICE "192.0.2.1:27960"
#define BOB "192.0.2.2:27960"
#define FORGED "203.0.113.1:1"

/* Sends `asked` a second, of which the server answers `answered`. Returns how many passed. */
static unsigned flood(struct fake_host *host, unsigned seconds, unsigned asked, unsigned answered)
{
    unsigned passed = 0;

    for (unsigned i = 0; i < seconds * asked; i++) {
        fake_advance(host, NS_PER_S / asked);
        if (q3_say(host, FORGED, UP, "getchallenge") != DROP_NONE)
            continue;
        passed++;
        if (i % asked < answered)
            q3_say(host, FORGED, DOWN, "challengeResponse 1");
    }
    fake_drain(host, FAKE_PUBLIC);
    return passed;
}

static struct challenge cookie_for(struct fake_host *host, const char *client)
{
    struct challenge cookie;

    assert_int_equal(q3_say(host, client, UP, "getchallenge"), DROP_RATE_CAP);
    assert_int_equal(sscanf(q3_take(host, FAKE_PUBLIC), "echo \"cookie %8s\"", cookie.text), 1);
    return cookie;
}

static void guard_stays_open_while_the_server_copes(void **state)
{
    assert_int_equal(flood(*state, 10, 100, 100), 1000);
}

static void guard_stays_open_while_the_server_is_down(void **state)
{
    q3_join(*state, ALICE, 7);
    assert_int_equal(flood(*state, 10, 10, 0), 100);
}

static void flood_that_starves_players_is_kept_from_the_server(void **state)
{
    struct fake_host *host = *state;

    assert_in_range(flood(host, 3, 100, 1), 200, 202);
    assert_int_equal(flood(host, 20, 100, 1), 4);
    assert_int_equal(q3_say(host, BOB, UP, "connect"), DROP_RATE_CAP);
    assert_null(fake_session(host, BOB));
    fake_advance(host, 2 * FLOOD_WINDOW_NS);
    assert_int_equal(q3_join(host, ALICE, 7), DROP_NONE);
}

static void flood_that_outruns_the_session_table_shuts_it_too(void **state)
{
    struct route_spec *spec = q3_spec();
    struct fake_host *host;

    spec->max_sessions = 16;
    host = q3_start(spec, 1);
    q3_join(host, ALICE, 7);
    flood(host, 4, 20, 0);
    cookie_for(host, BOB);
    fake_host_free(host);
}

static void cookie_lets_in_only_the_address_that_it_was_sent_to(void **state)
{
    struct fake_host *host = *state;
    struct challenge cookie;

    flood(host, 3, 100, 1);
    cookie = cookie_for(host, ALICE);
    assert_int_equal(q3_say(host, BOB, UP, "cookie %s", cookie.text), DROP_FILTERED);
    assert_int_equal(q3_say(host, ALICE, UP, "cookie"), DROP_FILTERED);
    assert_int_equal(q3_say(host, ALICE, UP, "cookie %s", cookie.text), DROP_ABSORBED);
    flood(host, 3, 100, 1);
    assert_int_equal(q3_join(host, ALICE, 7), DROP_NONE);
    assert_int_equal(q3_join(host, BOB, 8), DROP_RATE_CAP);

    flood(host, 2 * COOKIE_LIFE_NS / NS_PER_S, 10, 1);
    assert_int_equal(q3_say(host, ALICE, UP, "cookie %s", cookie.text), DROP_FILTERED);
    assert_int_equal(q3_say(host, ALICE, UP, "cookie %s", cookie_for(host, ALICE).text),
                     DROP_ABSORBED);
}

static void real_address_cannot_flood_either(void **state)
{
    struct fake_host *host = *state;
    unsigned passed = 0;

    flood(host, 3, 100, 1);
    q3_say(host, BOB, UP, "cookie %s", cookie_for(host, BOB).text);
    for (int i = 0; i < 100; i++)
        passed += q3_say(host, BOB, UP, "getchallenge") == DROP_NONE;
    assert_int_equal(passed, FLOOD_HOLDER_BURST);
}

#define ROUTE_TEST(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROUTE_TEST(guard_stays_open_while_the_server_copes),
        ROUTE_TEST(guard_stays_open_while_the_server_is_down),
        ROUTE_TEST(flood_that_starves_players_is_kept_from_the_server),
        cmocka_unit_test(flood_that_outruns_the_session_table_shuts_it_too),
        ROUTE_TEST(cookie_lets_in_only_the_address_that_it_was_sent_to),
        ROUTE_TEST(real_address_cannot_flood_either),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
