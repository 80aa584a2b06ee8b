#include "base/random.h"
#include "games/idtech3/notice.h"
#include "games/idtech3/session.h"
#include "games/idtech3/strays.h"
#include "support/fast_path.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

#define ALICE "192.0.2.1:27960"
#define ALICE_REBOUND "192.0.2.1:40000"
#define BOB "192.0.2.2:27960"

static enum trust trust_of(struct fake_host *host, const char *client)
{
    return fake_session(host, client)->view.trust;
}

static void only_a_slot_proves_a_session(void **state)
{
    struct fake_host *host = *state;

    q3_play(host, BOB, UP, 9);
    q3_say(host, BOB, DOWN, "disconnect");
    assert_int_equal(trust_of(host, BOB), TRUST_QUERY);
    q3_say(host, ALICE, UP, "getchallenge");
    q3_say(host, ALICE, DOWN, "challengeResponse 1");
    assert_int_equal(trust_of(host, ALICE), TRUST_HANDSHAKE);
    assert_int_equal(fake_session(host, ALICE)->view.timeout_ms, UNPROVEN_TIMEOUT_MS);
    q3_join(host, ALICE, 7);
    assert_int_equal(trust_of(host, ALICE), TRUST_PROVEN);
    assert_int_equal(fake_session(host, ALICE)->view.timeout_ms, 0);
    q3_play(host, BOB, DOWN, 0);
    assert_int_equal(trust_of(host, BOB), TRUST_PROVEN);
}

static void one_slot_proves_one_session(void **state)
{
    struct fake_host *host = *state;

    host->shard->view.pooled = true;
    q3_join(host, ALICE, 7);
    q3_play(host, ALICE, UP, 7);
    q3_play(host, ALICE, DOWN, 0);
    assert_int_equal(q3_play(host, ALICE_REBOUND, UP, 7), DROP_NONE);
    assert_int_equal(trust_of(host, ALICE_REBOUND), TRUST_HANDSHAKE);
    q3_play(host, ALICE_REBOUND, DOWN, 0);
    fake_advance(host, QPORT_SLOT_REVIEW_NS);
    assert_int_equal(trust_of(host, ALICE), TRUST_HANDSHAKE);
    assert_int_equal(trust_of(host, ALICE_REBOUND), TRUST_PROVEN);
}

static void qport_belongs_to_its_players_address(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    assert_int_equal(q3_play(host, BOB, UP, 7), DROP_SLOT_TAKEN);
    assert_int_equal(q3_join(host, BOB, 7), DROP_SLOT_TAKEN);
    assert_contains(q3_take(host, FAKE_PUBLIC), "print\nAnother player here has your qport");
    assert_int_equal(q3_join(host, BOB, 8), DROP_NONE);
    assert_int_equal(q3_play(host, BOB, UP, 7), DROP_SLOT_TAKEN);
    assert_int_equal(q3_play(host, ALICE_REBOUND, UP, 7), DROP_NONE);
}

static void source_pool_lets_qports_repeat(void **state)
{
    struct fake_host *host = *state;

    host->shard->view.pooled = true;
    q3_join(host, ALICE, 7);
    q3_play(host, ALICE, UP, 7);
    q3_play(host, ALICE, DOWN, 0);
    assert_int_equal(q3_join(host, BOB, 7), DROP_NONE);
    assert_int_equal(q3_play(host, BOB, UP, 7), DROP_NONE);
}

static void forged_datagrams_reserve_no_qport(void **state)
{
    struct fake_host *host = *state;

    q3_play(host, BOB, UP, 7);
    q3_say(host, BOB, UP, "Connect \"\\qport\\7\"");
    assert_int_equal(q3_join(host, ALICE, 7), DROP_NONE);
    assert_int_equal(q3_play(host, BOB, UP, 7), DROP_SLOT_TAKEN);
    q3_play(host, BOB, DOWN, 0);
    assert_int_equal(q3_play(host, ALICE, UP, 7), DROP_NONE);
}

static void player_cannot_collect_qports(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    q3_play(host, ALICE_REBOUND, UP, 8);
    q3_play(host, ALICE_REBOUND, UP, 7);
    q3_play(host, ALICE_REBOUND, DOWN, 0);
    assert_int_equal(q3_join(host, BOB, 8), DROP_NONE);
}

static void qport_and_port_stay_reserved_as_long_as_the_slot(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    fake_close(host, fake_session(host, ALICE));
    fake_advance(host, QPORT_SLOT_LIFE_NS - 1);
    assert_int_equal(q3_play(host, BOB, UP, 7), DROP_SLOT_TAKEN);
    /* The fake host gives Bob the port that Alice had. */
    assert_int_equal(q3_join(host, BOB, 8), DROP_SLOT_TAKEN);
    assert_non_null(fake_ended(host, BOB));
    fake_advance(host, 1);
    assert_int_equal(q3_join(host, BOB, 7), DROP_NONE);
}

static void join_is_logged_once_and_without_userinfo(void **state)
{
    struct fake_host *host = *state;
    const char *line;

    log_set_level(LOG_DEBUG);
    q3_say(host, ALICE, UP, "getchallenge");
    for (int i = 0; i < 3; i++)
        q3_say(host, ALICE, UP, "Connect \"\\qport\\7\\password\\hunter2\"");
    q3_say(host, ALICE, DOWN, "connectResponse");
    q3_say(host, ALICE, UP, "rcon hunter2 status");
    log_set_level(LOG_INFO);
    line = strstr(host->log, "connect " ALICE " as port ");
    assert_non_null(line);
    assert_null(strstr(line + 1, "connect " ALICE));
    assert_contains(host->log, "command=rcon size=23");
    assert_null(strstr(host->log, "hunter2"));
}

static void banned_player_is_shown_why_but_not_too_often(void **state)
{
    struct fake_host *host = *state;
    struct sanction ban = { .reason = "no\nspam", .until_ms = fake_unix_ms(host) + 180000 };

    fake_ban(host, &ban);
    assert_int_equal(q3_say(host, ALICE, UP, "getstatus"), DROP_BANNED);
    assert_int_equal(q3_play(host, ALICE, UP, 7), DROP_BANNED);
    for (int i = 0; i < 100; i++)
        assert_int_equal(q3_say(host, ALICE, UP, "getchallenge"), DROP_BANNED);
    assert_string_equal(q3_take(host, FAKE_PUBLIC),
                        "print\nYou are banned from this server for 3 minutes: no spam\n");
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), NOTICE_BURST - 1);
}

static void banned_client_is_disconnected_once_it_would_listen(void **state)
{
    struct fake_host *host = *state;
    struct sanction ban = { .reason = "cheating" };

    q3_join(host, ALICE, 7);
    fake_drain(host, FAKE_DOWN);
    fake_order(host, fake_session(host, ALICE), &(struct order){ ORDER_BAN, "", &ban });
    assert_contains(q3_take(host, FAKE_DOWN), "banned from this server: cheating");
    fake_ban(host, &ban);
    for (int i = 0; i < 50; i++) {
        assert_int_equal(q3_play(host, ALICE, UP, 7), DROP_BANNED);
        fake_advance(host, 100 * NS_PER_MS);
    }
    assert_string_equal(q3_take(host, FAKE_PUBLIC), "disconnect");
    assert_int_equal(fake_drain(host, FAKE_PUBLIC), 0);
}

static void kicked_player_must_join_again(void **state)
{
    struct fake_host *host = *state;

    q3_join(host, ALICE, 7);
    assert_false(fake_order(host, fake_session(host, ALICE), &(struct order){ ORDER_MOVE, "" }));
    assert_true(fake_order(host, fake_session(host, ALICE), &(struct order){ ORDER_KICK, "afk" }));
    assert_int_equal(q3_play(host, ALICE, UP, 7), DROP_SESSION_ENDED);
    assert_int_equal(q3_join(host, ALICE, 7), DROP_NONE);
}

static bool kernel_forwards(struct fake_host *host, const char *client, uint16_t qport)
{
    uint8_t data[] = { 1, 0, 0, 0, (uint8_t)qport, (uint8_t)(qport >> 8) };
    struct fast_path path = fake_fast_path(host, client, UP);

    return fake_classify(&path, data, sizeof data) == FAST_FORWARD;
}

static void kernel_forwards_only_for_the_holder_of_a_slot(void **state)
{
    struct fake_host *host = *state;

    q3_play(host, BOB, UP, 9);
    assert_false(kernel_forwards(host, BOB, 9));
    q3_join(host, ALICE, 0x107);
    assert_true(kernel_forwards(host, ALICE, 0x107));
    assert_false(kernel_forwards(host, ALICE, 0x007));
    assert_false(kernel_forwards(host, ALICE, 0x108));
    q3_play(host, ALICE_REBOUND, UP, 0x107);
    assert_false(kernel_forwards(host, ALICE_REBOUND, 0x107));
    q3_play(host, ALICE_REBOUND, DOWN, 0);
    assert_true(kernel_forwards(host, ALICE_REBOUND, 0x107));
    assert_false(kernel_forwards(host, ALICE, 0x107));
    assert_int_equal(fake_fast_path(host, ALICE, DOWN).classifier, FAST_NONE);
}

static void count_notice(struct session *session)
{
    ++*(int *)(void *)session->flows;
}

/* Both asked before the server had given the qport to either. */
static void loser_of_a_slot_is_withdrawn_at_once(void **state)
{
    struct fake_host *host = *state;
    struct offload_hooks hooks = { .needs_changed = count_notice };
    int notices = 0;

    q3_say(host, BOB, UP, "Connect \"\\qport\\7\"");
    q3_join(host, ALICE, 7);
    host->shard->engine->offload = &hooks;
    fake_session(host, ALICE)->flows = (void *)&notices;
    q3_say(host, BOB, DOWN, "connectResponse");
    fake_session(host, ALICE)->flows = NULL;
    host->shard->engine->offload = NULL;
    assert_int_equal(notices, 1);
    assert_false(kernel_forwards(host, ALICE, 7));
}

/* Each of so many senders sends random bytes, in turn. */
static void send_garbage(struct fake_host *host, unsigned senders, unsigned count)
{
    static uint64_t seed;
    char sender[32];

    for (unsigned i = 0; i < count; i++) {
        uint64_t garbage = random_next(&seed);

        snprintf(sender, sizeof sender, "203.0.113.1:%u", 1 + i % senders);
        fake_deliver(host, sender, UP, &garbage, sizeof garbage);
    }
}

static enum drop play_numbered(struct fake_host *host, const char *client, uint8_t sequence)
{
    const uint8_t data[] = { sequence, 1, 0, 0, 7, 0, 0xaa };

    return fake_deliver(host, client, UP, data, sizeof data);
}

static void garbage_gets_few_sessions_and_little_of_it_reaches_the_server(void **state)
{
    struct fake_host *host = *state;

    send_garbage(host, 100, 5000);
    send_garbage(host, 5000, 5000);
    assert_int_equal(host->shard->sessions_opened, 100);
    assert_in_range(fake_drain(host, FAKE_UP), 100, STRAYS_BURST);
}

static void players_carry_on_amid_garbage_after_a_restart_or_from_a_new_port(void **state)
{
    struct fake_host *host = *state;

    host->shard->view.pooled = true;
    q3_join(host, ALICE, 7);
    q3_play(host, ALICE, UP, 7);
    q3_play(host, ALICE, DOWN, 0);
    send_garbage(host, 2000, 2000);
    assert_int_equal(q3_play(host, ALICE_REBOUND, UP, 7), DROP_NONE);
    assert_int_equal(play_numbered(host, BOB, 10), DROP_FILTERED);
    assert_int_equal(play_numbered(host, BOB, 10), DROP_FILTERED);
    assert_int_equal(play_numbered(host, BOB, 12), DROP_NONE);
    assert_int_equal(play_numbered(host, BOB, 13), DROP_NONE);
    q3_play(host, BOB, DOWN, 0);
    assert_int_equal(trust_of(host, BOB), TRUST_PROVEN);
    assert_int_equal(play_numbered(host, BOB, 13), DROP_NONE);
}

#define ROUTE_TEST(name) cmocka_unit_test_setup_teardown(name, q3_setup, q3_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROUTE_TEST(only_a_slot_proves_a_session),
        ROUTE_TEST(one_slot_proves_one_session),
        ROUTE_TEST(qport_belongs_to_its_players_address),
        ROUTE_TEST(source_pool_lets_qports_repeat),
        ROUTE_TEST(forged_datagrams_reserve_no_qport),
        ROUTE_TEST(player_cannot_collect_qports),
        ROUTE_TEST(qport_and_port_stay_reserved_as_long_as_the_slot),
        ROUTE_TEST(join_is_logged_once_and_without_userinfo),
        ROUTE_TEST(banned_player_is_shown_why_but_not_too_often),
        ROUTE_TEST(banned_client_is_disconnected_once_it_would_listen),
        ROUTE_TEST(kicked_player_must_join_again),
        ROUTE_TEST(garbage_gets_few_sessions_and_little_of_it_reaches_the_server),
        ROUTE_TEST(players_carry_on_amid_garbage_after_a_restart_or_from_a_new_port),
        ROUTE_TEST(kernel_forwards_only_for_the_holder_of_a_slot),
        ROUTE_TEST(loser_of_a_slot_is_withdrawn_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
