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
    scripted_say(host, "[2001:db8::2]:1", DOWN, "hi");
    assert_int_equal(scripted_say(host, "[2001:db8::3]:1", UP, "hello"), DROP_IP_CAP);
    assert_int_equal(scripted_say(host, "[2001:db8:1::3]:1", UP, "hello"), DROP_NONE);
    /* Nor is a query a way past it. */
    scripted_say(host, "[2001:db8::1]:1", UP, "prove");
    assert_string_equal(fake_ended(host, "[2001:db8::1]:1"), "ip_cap");
}

static const char *alice_at(unsigned port)
{
    static char text[32];

    snprintf(text, sizeof text, "192.0.2.1:%u", port);
    return text;
}

static void forged_handshakes_neither_lock_an_address_out_nor_push_its_own_out(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions_per_ip = 4;
    for (unsigned port = 1; port <= 40; port++) {
        assert_int_equal(scripted_say(host, alice_at(port), UP, "handshake"), DROP_NONE);
        scripted_say(host, alice_at(port), DOWN, "challenge");
    }
    for (unsigned port = 1; port <= 4; port++) {
        scripted_say(host, alice_at(port), UP, "prove");
        assert_null(fake_ended(host, alice_at(port)));
    }
    assert_int_equal(scripted_say(host, ALICE, UP, "handshake"), DROP_IP_CAP);
    /* One that began in time is told why it ends. */
    fake_drain(host, FAKE_DOWN);
    scripted_say(host, alice_at(5), UP, "prove");
    assert_string_equal(fake_ended(host, alice_at(5)), "ip_cap");
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
}

static void the_unanswered_give_way_to_a_newcomer_from_their_address(void **state)
{
    struct fake_host *host = *state;

    host->shard->spec->max_sessions_per_ip = 2;
    for (unsigned port = 1; port <= 3; port++)
        assert_int_equal(scripted_say(host, alice_at(port), UP, "hello"), DROP_NONE);
    assert_string_equal(fake_ended(host, alice_at(1)), "evicted");
    scripted_say(host, alice_at(2), DOWN, "hi");
    assert_int_equal(scripted_say(host, alice_at(4), UP, "hello"), DROP_NONE);
    assert_string_equal(fake_ended(host, alice_at(3)), "evicted");
    scripted_say(host, alice_at(4), DOWN, "hi");
    assert_int_equal(scripted_say(host, alice_at(5), UP, "hello"), DROP_IP_CAP);
    assert_int_equal(host->sockets, 2);
}

static void a_new_cap_for_an_address_counts_its_players_and_lets_them_stay(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *capped = scripted_spec("main", 8303, "10.0.0.2:8310");

    for (unsigned port = 1; port <= 2; port++) {
        scripted_say(host, alice_at(port), UP, "hello");
        scripted_say(host, alice_at(port), DOWN, "hi");
    }
    capped->max_sessions_per_ip = 1;
    fake_reload(host, capped);
    for (unsigned port = 1; port <= 2; port++) {
        scripted_say(host, alice_at(port), UP, "prove");
        assert_null(fake_ended(host, alice_at(port)));
        assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_IP_CAP);
        fake_close(host, fake_session(host, alice_at(port)));
    }
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_NONE);
}

static void find_shard(struct shard *shard, void *out)
{
    *(struct shard **)out = shard;
}

/* Returns the shard of a second route. The calls stay about the first. */
static struct shard *add_route(struct fake_host *host)
{
    struct route_spec *specs[] = { scripted_spec("main", 8303, "10.0.0.2:8310"),
                                   scripted_spec("other", 8304, "10.0.0.2:8311") };
    struct shard *other;

    fake_plan(host, specs, ARRAY_LEN(specs));
    route_call(relay_find_route(host->relay, "other"), find_shard, (void *)&other);
    return other;
}

static void a_flood_gives_its_sockets_to_another_route_and_players_keep_theirs(void **state)
{
    struct fake_host *host = *state;
    struct shard *quiet = add_route(host);
    struct shard *flooded = host->shard;
    char forged[32];

    host->sockets_max = 100;
    scripted_say(host, ALICE, UP, "prove");
    for (unsigned i = 0; i < 40; i++) {
        host->shard = flooded;
        for (unsigned port = 1; port <= 200; port++) {
            snprintf(forged, sizeof forged, "203.0.113.%u:%u", i, port);
            scripted_say(host, forged, UP, "handshake");
        }
        assert_true(host->sockets < host->sockets_max);
        host->shard = quiet;
        assert_int_equal(scripted_say(host, crowd(i), UP, "handshake"), DROP_NONE);
        if (i % 2)
            scripted_say(host, crowd(i), UP, "prove");
        fake_advance(host, 400 * NS_PER_MS);
    }
    assert_int_equal(quiet->session_count, 40);
    host->shard = flooded;
    assert_non_null(fake_session(host, ALICE));
}

static void the_last_socket_goes_to_a_player_of_another_route_but_not_to_a_query(void **state)
{
    struct fake_host *host = *state;
    struct shard *other = add_route(host);

    host->sockets_max = 2;
    scripted_say(host, ALICE, UP, "prove");
    scripted_say(host, BOB, UP, "handshake");
    host->shard = other;
    assert_int_equal(scripted_say(host, CAROL, UP, "query"), DROP_NO_SOCKET);
    assert_int_equal(scripted_say(host, CAROL, UP, "prove"), DROP_NONE);
    assert_int_equal(scripted_say(host, crowd(0), UP, "prove"), DROP_NO_SOCKET);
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
        SCRIPTED_TEST(forged_handshakes_neither_lock_an_address_out_nor_push_its_own_out),
        SCRIPTED_TEST(the_unanswered_give_way_to_a_newcomer_from_their_address),
        SCRIPTED_TEST(a_new_cap_for_an_address_counts_its_players_and_lets_them_stay),
        SCRIPTED_TEST(a_flood_gives_its_sockets_to_another_route_and_players_keep_theirs),
        SCRIPTED_TEST(the_last_socket_goes_to_a_player_of_another_route_but_not_to_a_query),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
