#include "games/idtech3/infostring.h"
#include "games/idtech3/route.h"
#include "games/idtech3/settings.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

#define BROWSER "192.0.2.1:27960"

static const char *source(unsigned n)
{
    static char text[32];

    snprintf(text, sizeof text, "100.64.%u.%u:1", n >> 8, n & 255);
    return text;
}

static void answer_has_own_challenge_and_comes_after_the_round_trip(void **state)
{
    struct fake_host *host = *state;

    assert_int_equal(q3_say(host, BROWSER, UP, "getinfo xxx"), DROP_ANSWERED);
    q3_say(host, BROWSER, UP, "getinfo\n");
    fake_advance(host, 40 * NS_PER_MS - 1);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    fake_advance(host, 1);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "infoResponse\n\\challenge\\xxx" Q3_INFO);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "infoResponse\n" Q3_INFO);
    assert_int_equal(fake_drain(host, FAKE_ASKED) + host->shard->sessions_opened, 0);
}

static void crowd_shares_one_question_and_waits_one_round_trip(void **state)
{
    struct fake_host *host = *state;

    for (unsigned i = 0; i < 50; i++)
        q3_say(host, source(i), UP, "getstatus c%u", i);
    fake_advance(host, 40 * NS_PER_MS);
    assert_true(q3_serve(host, "\\a\\b\n5 20 \"bob\"\n"));
    assert_false(q3_serve(host, ""));
    assert_string_equal(q3_take(host, FAKE_PUBLIC),
                        "statusResponse\n\\challenge\\c0\\a\\b\n5 20 \"bob\"\n");
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 49);
}

static void server_is_asked_less_than_once_a_second(void **state)
{
    struct fake_host *host = *state;

    for (int answers = 1; answers >= 0; answers--) {
        size_t asked = 0;

        for (unsigned i = 0; i < 1000; i++) {
            q3_say(host, source(i), UP, i % 2 ? "getinfo" : "getstatus");
            asked += answers ? q3_serve(host, Q3_INFO) : fake_drain(host, FAKE_ASKED);
            fake_advance(host, 100 * NS_PER_MS);
        }
        assert_in_range(asked, 50, 90);
        if (answers)
            assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1000);
    }
}

static void older_copy_covers_a_lost_answer_but_not_a_dead_server(void **state)
{
    struct fake_host *host = *state;

    fake_advance(host, CACHE_FRESH_NS);
    q3_say(host, BROWSER, UP, "getinfo");
    fake_advance(host, 500 * NS_PER_MS);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
    fake_advance(host, CACHE_STALE_NS - CACHE_FRESH_NS);
    assert_int_equal(q3_say(host, BROWSER, UP, "getinfo"), DROP_SERVER_DOWN);
    fake_advance(host, 60 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
}

static void one_stall_does_not_spoil_the_ping(void **state)
{
    struct fake_host *host = *state;

    q3_say(host, BROWSER, UP, "getstatus");
    fake_advance(host, 900 * NS_PER_MS);
    q3_serve(host, "\\a\\b\n");
    fake_drain(host, FAKE_PUBLIC);
    q3_say(host, BROWSER, UP, "getstatus");
    fake_advance(host, 40 * NS_PER_MS);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 1);
}

static void wrong_echo_is_ignored_and_missing_one_accepted(void **state)
{
    static const char wrong[] = OOB_MARKER "statusResponse\n\\challenge\\zzz\\a\\1\n";
    static const char missing[] = OOB_MARKER "statusResponse\n\\a\\2\n";
    struct fake_host *host = *state;

    q3_say(host, BROWSER, UP, "getstatus");
    fake_answer(host, wrong, strlen(wrong));
    fake_answer(host, missing, strlen(missing));
    fake_advance(host, NS_PER_S);
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "statusResponse\n\\a\\2\n");
}

static void echo_is_left_out_when_it_would_not_fit(void **state)
{
    struct fake_host *host = *state;
    char body[INFOSTRING_MAX + 2];

    snprintf(body, sizeof body, "\\a\\%0*d\n", INFOSTRING_MAX - 15, 0);
    q3_say(host, BROWSER, UP, "getstatus x");
    q3_say(host, BROWSER, UP, "getstatus xy");
    assert_int_equal(q3_say(host, BROWSER, UP, "getstatus a\\b"), DROP_MALFORMED);
    q3_serve(host, body);
    assert_contains(q3_take(host, FAKE_PUBLIC), "\n\\challenge\\x\\a\\0");
    assert_contains(q3_take(host, FAKE_PUBLIC), "\n\\a\\0");
}

static void source_gets_five_then_one_a_second(void **state)
{
    for (int caches = 0; caches < 2; caches++) {
        struct route_spec *spec = q3_spec();
        enum drop taken = caches ? DROP_ANSWERED : DROP_NONE;
        struct fake_host *host;

        idtech3_settings_of(spec)->query_cache = caches;
        host = q3_start(spec, 1);
        for (int i = 0; i < QUERY_BURST; i++)
            assert_int_equal(q3_say(host, i % 2 ? BROWSER : "192.0.2.1:2", UP, "getinfo"), taken);
        assert_int_equal(q3_say(host, BROWSER, UP, "getstatus"), DROP_QUERY_LIMIT);
        assert_int_equal(q3_say(host, "192.0.2.2:1", UP, "getinfo"), taken);
        assert_int_equal(q3_say(host, BROWSER, UP, "getchallenge"), DROP_NONE);
        fake_advance(host, NS_PER_S);
        assert_int_equal(q3_say(host, BROWSER, UP, "getinfo"), taken);
        assert_int_equal(q3_say(host, BROWSER, UP, "getinfo"), DROP_QUERY_LIMIT);
        fake_host_free(host);
    }
}

static void reply_bytes_are_capped_for_each_kind(void **state)
{
    struct fake_host *host = *state;
    const struct fake_datagram *reply;
    char body[3600];
    size_t bytes = 0;

    snprintf(body, sizeof body, "\\a\\b\n%03500d", 0);
    q3_say(host, BROWSER, UP, "getstatus");
    q3_serve(host, body);
    fake_drain(host, FAKE_PUBLIC);
    for (unsigned i = 0; i < 2 * QUERY_SOURCES_MAX; i++)
        q3_say(host, source(i), UP, "getstatus");
    fake_advance(host, 0);
    while ((reply = fake_take(host, FAKE_PUBLIC)))
        bytes += reply->len;
    assert_in_range(bytes, REPLY_BYTES_BURST / 2, REPLY_BYTES_BURST);
    assert_int_equal(q3_say(host, BROWSER, UP, "getinfo"), DROP_ANSWERED);
}

static void forwarded_replies_are_capped_too(void **state)
{
    struct fake_host *host = *state;
    size_t passed = 0;

    q3_say(host, BROWSER, UP, "getchallenge");
    while (q3_say(host, BROWSER, DOWN, "statusResponse\n%01005d", 0) == DROP_NONE && passed < 999)
        passed++;
    assert_int_equal(passed, REPLY_BYTES_BURST / 1024);
}

static void joining_clients_getinfo_goes_through_its_own_socket(void **state)
{
    struct fake_host *host = *state;

    q3_say(host, BROWSER, UP, "getchallenge");
    q3_say(host, BROWSER, DOWN, "challengeResponse -77");
    assert_int_equal(q3_say(host, BROWSER, UP, "getinfo -77"), DROP_NONE);
    assert_int_equal(q3_say(host, BROWSER, UP, "getinfo xxx"), DROP_ANSWERED);
}

/* A server with sv_protect 1, polled for both answers ten times a second. */
struct rush {
    struct fake_host *host;
    struct bucket limit;
    unsigned polls;
    size_t questions;
    size_t answers;
};

static bool server_takes(struct rush *rush)
{
    return bucket_take(&rush->limit, (struct rate){ 10, NS_PER_S }, 1, rush->host->now_ns);
}

static void poll_for(struct rush *rush, unsigned seconds)
{
    struct fake_host *host = rush->host;

    for (unsigned tick = 0; tick < 10 * seconds; tick++) {
        q3_say(host, source(rush->polls++), UP, "getinfo");
        q3_say(host, source(rush->polls++), UP, "getstatus");
        for (; host->first[FAKE_ASKED]; rush->questions++) {
            if (server_takes(rush))
                q3_serve(host, Q3_INFO);
            else
                fake_take(host, FAKE_ASKED);
        }
        fake_advance(host, 100 * NS_PER_MS);
        rush->answers += fake_drain(host, FAKE_PUBLIC);
    }
}

/* As an ET: Legacy client does. Returns how many of its steps the server's limit has refused. */
static unsigned join(struct rush *rush, unsigned number)
{
    static const char *const steps[][2] = {
        { "getchallenge", "challengeResponse 7" },
        { "getinfo 7", "infoResponse\n" Q3_INFO },
        { "Connect \"\\challenge\\7\\qport\\1\"", "connectResponse" },
    };
    unsigned refused = 0;
    char client[32];

    snprintf(client, sizeof client, "192.0.2.1:%u", 1 + number % 16);
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        assert_int_equal(q3_say(rush->host, client, UP, "%s", steps[i][0]), DROP_NONE);
        refused += !server_takes(rush);
        q3_say(rush->host, client, DOWN, "%s", steps[i][1]);
    }
    return refused;
}

static void joins_at_the_servers_full_rate_lose_no_token_to_the_cache(void **state)
{
    struct rush rush = { .host = *state };

    poll_for(&rush, 10);
    for (unsigned i = 0; i < 10; i++) {
        assert_int_equal(join(&rush, i), 0);
        poll_for(&rush, 3);
    }
    rush.questions = 0;
    poll_for(&rush, 10);
    assert_in_range(rush.questions, 5, 8);
    assert_int_equal(rush.answers, rush.polls);
}

static void endless_joins_do_not_freeze_the_answers(void **state)
{
    for (int pooled = 0; pooled < 2; pooled++) {
        struct rush rush = { .host = q3_start(q3_spec(), 1) };

        rush.host->shard->view.pooled = pooled;
        for (unsigned i = 0; i < 50; i++) {
            if (i == 20)
                rush.questions = 0;
            join(&rush, i);
            rush.limit = (struct bucket){ 0 };
            poll_for(&rush, 2);
        }
        assert_in_range(rush.questions, pooled ? 38 : 4, pooled ? 42 : 4);
        fake_host_free(rush.host);
    }
}

static void joins_that_a_dead_server_ignores_do_not_keep_it_answered(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, BROWSER, 1);
    for (unsigned i = 0; i < 15; i++) {
        q3_say(host, BROWSER, UP, "getchallenge");
        q3_say(host, BROWSER, UP, "getchallenge");
        fake_advance(host, NS_PER_S);
    }
    q3_say(host, source(1), UP, "getinfo");
    fake_advance(host, 5 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
    assert_true(fake_drain(host, FAKE_ASKED) > 0);
}

#define ROUTE_TEST(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROUTE_TEST(answer_has_own_challenge_and_comes_after_the_round_trip),
        ROUTE_TEST(crowd_shares_one_question_and_waits_one_round_trip),
        ROUTE_TEST(server_is_asked_less_than_once_a_second),
        ROUTE_TEST(older_copy_covers_a_lost_answer_but_not_a_dead_server),
        ROUTE_TEST(one_stall_does_not_spoil_the_ping),
        ROUTE_TEST(wrong_echo_is_ignored_and_missing_one_accepted),
        ROUTE_TEST(echo_is_left_out_when_it_would_not_fit),
        cmocka_unit_test(source_gets_five_then_one_a_second),
        ROUTE_TEST(reply_bytes_are_capped_for_each_kind),
        ROUTE_TEST(forwarded_replies_are_capped_too),
        ROUTE_TEST(joining_clients_getinfo_goes_through_its_own_socket),
        ROUTE_TEST(joins_at_the_servers_full_rate_lose_no_token_to_the_cache),
        cmocka_unit_test(endless_joins_do_not_freeze_the_answers),
        ROUTE_TEST(joins_that_a_dead_server_ignores_do_not_keep_it_answered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
