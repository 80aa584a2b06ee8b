#include "base/random.h"
#include "support/scripted.h"

static void a_clean_session_has_no_link_and_passes_at_once(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "one");
    scripted_say(host, ALICE, DOWN, "two");
    assert_string_equal(scripted_heard(host, FAKE_UP), "one ");
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "two ");
    assert_null(fake_session(host, ALICE)->links);
}

static void the_protocol_sees_what_goes_up_only_after_the_link(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, UP, "delay=50ms");
    scripted_say(host, ALICE, UP, "prove");
    fake_advance(host, 50 * NS_PER_MS - 1);
    assert_int_equal(fake_session(host, ALICE)->view.trust, TRUST_UNKNOWN);
    fake_advance(host, 1);
    assert_int_equal(fake_session(host, ALICE)->view.trust, TRUST_PROVEN);
    assert_string_equal(scripted_heard(host, FAKE_UP), "prove ");
}

static void what_the_protocol_makes_suffers_the_link_down(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, DOWN, "loss=100%");
    scripted_say(host, ALICE, UP, "twice");
    scripted_say(host, ALICE, DOWN, "twice");
    assert_string_equal(scripted_heard(host, FAKE_UP), "twice twice ");
    assert_int_equal(host->shard->traffic[DOWN].dropped[DROP_LINK_LOSS], 2);
}

static void the_rate_cap_holds_for_clients_alone(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_packet_rate = 2;
    for (int i = 0; i < 3; i++) {
        assert_int_equal(scripted_say(host, ALICE, UP, "x"), i < 2 ? DROP_NONE : DROP_RATE_CAP);
        assert_int_equal(scripted_say(host, ALICE, DOWN, "y"), DROP_NONE);
    }
    fake_advance(host, NS_PER_S / 2);
    assert_int_equal(scripted_say(host, ALICE, UP, "x"), DROP_NONE);
}

static void what_is_queued_keeps_its_time_when_the_link_is_taken_away(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, UP, "delay=50ms");
    scripted_say(host, ALICE, UP, "held");
    route_set_link(host->route, NULL);
    fake_advance(host, 50 * NS_PER_MS - 1);
    assert_string_equal(scripted_heard(host, FAKE_UP), "");
    fake_advance(host, 1);
    assert_string_equal(scripted_heard(host, FAKE_UP), "held ");
    assert_null(fake_session(host, ALICE)->links);
}

/* The teardown checks the counts, and that no socket is left. */
static void any_run_of_events_closes_each_session_once(void **state)
{
    static const char *const words[] = { "hello", "query", "handshake", "prove", "drop",
                                         "bye",   "twice", "later",     "junk" };
    static const char *const clients[] = { ALICE, BOB, CAROL, "192.0.2.1:5001", "192.0.2.4:1" };
    struct fake_host *host = *state;
    uint64_t seed = 1;

    host->shard->spec->max_sessions = 3;
    host->shard->spec->max_sessions_per_ip = 1;
    scripted_link(host, UP, "delay=20ms,jitter=20ms,loss=5%,dup=5%");
    scripted_link(host, DOWN, "delay=20ms,jitter=20ms,loss=5%,dup=5%");
    for (int i = 0; i < 20000; i++) {
        const char *client = clients[random_next(&seed) % ARRAY_LEN(clients)];
        uint64_t choice = random_next(&seed) % 50;

        if (choice == 0 && fake_session(host, client))
            fake_order(host, fake_session(host, client), &(struct order){ ORDER_KICK, "" });
        else
            scripted_say(host, client, choice % 2, words[random_next(&seed) % ARRAY_LEN(words)]);
        fake_advance(host, random_next(&seed) % (30 * NS_PER_MS));
        assert_in_range(host->shard->session_count, 0, 3);
    }
    fake_advance(host, 100 * NS_PER_S);
    assert_int_equal(host->shard->session_count, 0);
    assert_true(host->closing_count > 1000);
    assert_int_equal(host->closing_count, host->shard->sessions_opened);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(a_clean_session_has_no_link_and_passes_at_once),
        SCRIPTED_TEST(the_protocol_sees_what_goes_up_only_after_the_link),
        SCRIPTED_TEST(what_the_protocol_makes_suffers_the_link_down),
        SCRIPTED_TEST(the_rate_cap_holds_for_clients_alone),
        SCRIPTED_TEST(what_is_queued_keeps_its_time_when_the_link_is_taken_away),
        SCRIPTED_TEST(any_run_of_events_closes_each_session_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
