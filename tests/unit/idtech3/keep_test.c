/* What a route and its players keep through an upgrade and through a crash. */
#include "games/idtech3/session.h"
#include "support/fast_path.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <string.h>

#define ALICE "192.0.2.1:27960"
#define ALICE_REBOUND "192.0.2.1:40000"
#define BOB "192.0.2.2:27960"
#define CAROL "192.0.2.3:27960"

#define q3_test(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

static void a_slot_stays_with_the_session_that_last_had_it(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    q3_play(host, ALICE_REBOUND, UP, 7);
    q3_play(host, ALICE_REBOUND, DOWN, 0);
    fake_upgrade(host);
    fake_crash(host);
    assert_int_equal(q3_join(host, BOB, 7), DROP_SLOT_TAKEN);
    assert_int_equal(fake_fast_path(host, ALICE, UP).classifier, FAST_NONE);
    assert_int_not_equal(fake_fast_path(host, ALICE_REBOUND, UP).classifier, FAST_NONE);
    assert_int_equal(q3_play(host, ALICE_REBOUND, UP, 7), DROP_NONE);
    fake_advance(host, QPORT_SLOT_REVIEW_NS);
    assert_int_equal(fake_session(host, ALICE)->view.trust, TRUST_HANDSHAKE);
    assert_int_equal(fake_session(host, ALICE_REBOUND)->view.trust, TRUST_PROVEN);
}

static void an_upgrade_keeps_a_vacant_slot_and_a_join_under_way(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    q3_say(host, BOB, UP, "getchallenge");
    q3_say(host, BOB, DOWN, "challengeResponse 1");
    q3_say(host, BOB, UP, "Connect \"\\qport\\8\"");
    fake_close(host, fake_session(host, ALICE));
    fake_upgrade(host);
    q3_say(host, BOB, DOWN, "connectResponse");
    assert_int_equal(fake_session(host, BOB)->view.trust, TRUST_PROVEN);
    assert_int_equal(q3_play(host, CAROL, UP, 7), DROP_SLOT_TAKEN);
    assert_int_equal(q3_play(host, CAROL, UP, 8), DROP_SLOT_TAKEN);
}

static void a_query_that_waits_is_answered_without_a_question(void **state)
{
    struct fake_host *host = *state;

    assert_int_equal(q3_say(host, BOB, UP, "getinfo abc"), DROP_ANSWERED);
    fake_upgrade(host);
    fake_advance(host, 39 * NS_PER_MS);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    fake_advance(host, NS_PER_MS);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "infoResponse\n\\challenge\\abc" Q3_INFO);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 0);
}

static void the_master_hears_nothing_out_of_turn(void **state)
{
    struct fake_host *host = *state;

    fake_upgrade(host);
    fake_advance(host, 290 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_ASKED) + fake_drain(host, FAKE_PUBLIC), 0);
    while (!host->first[FAKE_ASKED])
        fake_advance(host, 100 * NS_PER_MS);
    fake_upgrade(host);
    fake_advance(host, 0);
    q3_serve(host, Q3_INFO);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "heartbeat EnemyTerritory-1\n");
    fake_upgrade(host);
    fake_advance(host, 10 * NS_PER_S);
    fake_stop(host);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "heartbeat ETFlatline-1\n");
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        q3_test(a_slot_stays_with_the_session_that_last_had_it),
        q3_test(an_upgrade_keeps_a_vacant_slot_and_a_join_under_way),
        q3_test(a_query_that_waits_is_answered_without_a_question),
        q3_test(the_master_hears_nothing_out_of_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
