#include "engine/observe.h"
#include "support/scripted.h"

static void kick(struct fake_host *host, const char *client, enum order_kind kind)
{
    assert_true(fake_order(host, fake_session(host, client), &(struct order){ kind, "" }));
}

static void silence_ends_a_session_and_traffic_either_way_keeps_it(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    fake_advance(host, 59 * NS_PER_S);
    scripted_say(host, ALICE, DOWN, "hi");
    fake_advance(host, 60 * NS_PER_S - 1);
    assert_null(fake_ended(host, ALICE));
    fake_advance(host, 1);
    assert_string_equal(fake_ended(host, ALICE), "timeout");
    assert_int_equal(host->sockets, 0);
}

static void the_protocol_is_woken_once_at_its_deadline(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "later");
    fake_advance(host, NS_PER_S - 1);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "");
    fake_advance(host, 10 * NS_PER_S);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "woke ");
}

static void a_goodbye_arrives_and_what_follows_it_in_the_link_does_not(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, UP, "delay=50ms");
    scripted_say(host, ALICE, UP, "bye");
    scripted_say(host, ALICE, UP, "more");
    fake_advance(host, NS_PER_S);
    assert_string_equal(scripted_heard(host, FAKE_UP), "bye ");
    assert_string_equal(fake_ended(host, ALICE), "said bye");
    assert_int_equal(host->closing_count, 1);
    assert_int_equal(host->shard->traffic[UP].dropped[DROP_SESSION_ENDED], 1);
}

static void a_kick_reaches_its_client_through_the_link(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, DOWN, "delay=50ms");
    scripted_say(host, ALICE, UP, "hello");
    kick(host, ALICE, ORDER_KICK);
    assert_int_equal(host->sockets, 0);
    fake_advance(host, 50 * NS_PER_MS);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "kicked ");
}

static void a_kicked_client_is_turned_away_until_it_pauses(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    kick(host, ALICE, ORDER_KICK);
    for (int i = 0; i < 3; i++) {
        fake_advance(host, 4 * NS_PER_S);
        assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_SESSION_ENDED);
    }
    fake_advance(host, 5 * NS_PER_S);
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_NONE);
}

static void a_new_handshake_replaces_a_lingering_session(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    kick(host, ALICE, ORDER_BAN);
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_BANNED);
    assert_int_equal(scripted_say(host, ALICE, UP, "handshake"), DROP_NONE);
    assert_int_equal(fake_session(host, ALICE)->view.id, 2);
    assert_int_equal(host->shard->session_count, 1);
}

static void only_who_retries_in_vain_follows_a_new_server(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    scripted_say(host, BOB, UP, "hello");
    scripted_say(host, CAROL, UP, "a last word");
    fake_reload(host, scripted_spec("main", 8303, "10.0.0.3:8310"));
    for (int second = 0; second < 4; second++) {
        fake_advance(host, NS_PER_S);
        fake_drain(host, FAKE_UP);
        scripted_say(host, ALICE, UP, "hello");
        scripted_say(host, BOB, UP, "hello");
        scripted_say(host, BOB, DOWN, "hi");
    }
    assert_string_equal(addr_text(&fake_take(host, FAKE_UP)->server).text, "10.0.0.3:8310");
    assert_string_equal(addr_text(&fake_take(host, FAKE_UP)->server).text, "10.0.0.2:8310");
    assert_int_equal(host->closing_count, 1);
}

static void a_sessions_start_reads_the_same_each_time(void **state)
{
    struct fake_host *host = *state;
    struct session_info first = { 0 };
    struct session_info later = { 0 };

    fake_advance(host, 600 * NS_PER_US);
    scripted_say(host, ALICE, UP, "hello");
    observe_session(fake_session(host, ALICE), &first);
    fake_advance(host, 600 * NS_PER_US);
    observe_session(fake_session(host, ALICE), &later);
    assert_int_equal(later.since_ms, first.since_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(silence_ends_a_session_and_traffic_either_way_keeps_it),
        SCRIPTED_TEST(the_protocol_is_woken_once_at_its_deadline),
        SCRIPTED_TEST(a_goodbye_arrives_and_what_follows_it_in_the_link_does_not),
        SCRIPTED_TEST(a_kick_reaches_its_client_through_the_link),
        SCRIPTED_TEST(a_kicked_client_is_turned_away_until_it_pauses),
        SCRIPTED_TEST(a_new_handshake_replaces_a_lingering_session),
        SCRIPTED_TEST(only_who_retries_in_vain_follows_a_new_server),
        SCRIPTED_TEST(a_sessions_start_reads_the_same_each_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
