#include "support/scripted.h"

#include <stdio.h>

static const char *crowd(unsigned number)
{
    static char text[32];

    snprintf(text, sizeof text, "198.51.100.%u:5000", number + 1);
    return text;
}

static void what_the_protocol_refuses_gets_no_session(void **state)
{
    struct fake_host *host = *state;

    assert_int_equal(scripted_say(host, ALICE, UP, "junk"), DROP_FILTERED);
    assert_null(fake_session(host, ALICE));
    assert_int_equal(host->sockets, 0);
    assert_string_equal(scripted_heard(host, FAKE_PUBLIC), "");
}

static void the_banned_are_told_until_the_ban_runs_out(void **state)
{
    struct fake_host *host = *state;

    fake_ban(host, &(struct sanction){ .until_ms = fake_unix_ms(host) + 1000 });
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_BANNED);
    assert_string_equal(scripted_heard(host, FAKE_PUBLIC), "banned ");
    fake_advance(host, NS_PER_S);
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_NONE);
}

static void a_draining_route_keeps_its_players_and_takes_no_more(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    route_set_draining(host->route, true);
    assert_int_equal(scripted_say(host, BOB, UP, "hello"), DROP_DRAINING);
    assert_int_equal(scripted_say(host, ALICE, UP, "still"), DROP_NONE);
    assert_string_equal(scripted_heard(host, FAKE_PUBLIC), "draining ");
}

static void a_full_route_evicts_queries_then_handshakes_and_never_the_proven(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions = 3;
    scripted_say(host, ALICE, UP, "prove");
    scripted_say(host, BOB, UP, "handshake");
    scripted_say(host, CAROL, UP, "query");
    assert_int_equal(scripted_say(host, crowd(0), UP, "prove"), DROP_NONE);
    assert_string_equal(fake_ended(host, CAROL), "evicted");
    assert_int_equal(scripted_say(host, crowd(1), UP, "query"), DROP_SESSION_CAP);
    assert_int_equal(scripted_say(host, crowd(1), UP, "prove"), DROP_NONE);
    assert_string_equal(fake_ended(host, BOB), "evicted");
    fake_advance(host, 30 * NS_PER_S);
    assert_int_equal(scripted_say(host, crowd(2), UP, "prove"), DROP_SESSION_CAP);
    assert_null(fake_ended(host, ALICE));
}

static void a_flood_of_handshakes_does_not_shut_queries_out(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions = 20;
    for (unsigned i = 0; i < 20; i++)
        scripted_say(host, crowd(i), UP, "handshake");
    assert_int_equal(scripted_say(host, ALICE, UP, "query"), DROP_NONE);
    assert_string_equal(fake_ended(host, crowd(0)), "evicted");
}

static void the_unanswered_give_way_and_the_once_answered_later(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions = 2;
    scripted_say(host, ALICE, UP, "hello");
    scripted_say(host, ALICE, DOWN, "hi");
    scripted_say(host, ALICE, UP, "hello");
    scripted_say(host, BOB, UP, "hello");
    fake_advance(host, 2 * NS_PER_S - 1);
    assert_int_equal(scripted_say(host, CAROL, UP, "prove"), DROP_SESSION_CAP);
    fake_advance(host, NS_PER_S);
    assert_int_equal(scripted_say(host, CAROL, UP, "prove"), DROP_NONE);
    assert_string_equal(fake_ended(host, BOB), "evicted");
    assert_int_equal(scripted_say(host, crowd(0), UP, "prove"), DROP_SESSION_CAP);
    fake_advance(host, 3 * NS_PER_S);
    assert_int_equal(scripted_say(host, crowd(0), UP, "prove"), DROP_NONE);
    assert_string_equal(fake_ended(host, ALICE), "evicted");
}

static void a_lack_of_sockets_evicts_too(void **state)
{
    struct fake_host *host = *state;

    host->sockets_max = 1;
    scripted_say(host, ALICE, UP, "query");
    assert_int_equal(scripted_say(host, BOB, UP, "prove"), DROP_NONE);
    assert_int_equal(scripted_say(host, CAROL, UP, "prove"), DROP_NO_SOCKET);
    assert_contains(host->log, "session refused client=" CAROL " reason=no_socket");
}

static void the_cap_for_an_address_counts_no_query_and_covers_an_ipv6_network(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions_per_ip = 1;
    assert_int_equal(scripted_say(host, "[2001:db8::1]:1", UP, "query"), DROP_NONE);
    assert_int_equal(scripted_say(host, "[2001:db8::2]:1", UP, "hello"), DROP_NONE);
    assert_int_equal(scripted_say(host, "[2001:db8::3]:1", UP, "hello"), DROP_IP_CAP);
    assert_int_equal(scripted_say(host, "[2001:db8:1::3]:1", UP, "hello"), DROP_NONE);
    /* Nor is a query a way past it. */
    scripted_say(host, "[2001:db8::1]:1", UP, "prove");
    assert_string_equal(fake_ended(host, "[2001:db8::1]:1"), "ip_cap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(what_the_protocol_refuses_gets_no_session),
        SCRIPTED_TEST(the_banned_are_told_until_the_ban_runs_out),
        SCRIPTED_TEST(a_draining_route_keeps_its_players_and_takes_no_more),
        SCRIPTED_TEST(a_full_route_evicts_queries_then_handshakes_and_never_the_proven),
        SCRIPTED_TEST(a_flood_of_handshakes_does_not_shut_queries_out),
        SCRIPTED_TEST(the_unanswered_give_way_and_the_once_answered_later),
        SCRIPTED_TEST(a_lack_of_sockets_evicts_too),
        SCRIPTED_TEST(the_cap_for_an_address_counts_no_query_and_covers_an_ipv6_network),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
