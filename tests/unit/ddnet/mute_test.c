#include "support/ddnet_fixture.h"

static void mute(struct pair *pair, int64_t seconds)
{
    struct fake_host *host = pair->world->host;
    int64_t until_ms = seconds ? fake_unix_ms(host) + seconds * MS_PER_S : 0;

    fake_mute(host, pair->address, &(struct sanction){ .reason = "spam", .until_ms = until_ms });
    pair_order(pair, (struct order){ ORDER_CHECK_MUTE });
}

static void a_mute_is_announced_and_runs_out(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    mute(alice, 30);
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 You are muted for 30 seconds: spam\n");
    world_run(*state, 10000);
    pair_send(alice, UP, "CL_SAY 0 one");
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 You are muted for 20 seconds: spam\n");
    world_run(*state, 20000);
    pair_send(alice, UP, "CL_SAY 0 two");
    assert_heard(alice, UP, "CL_SAY 0 two\n");
}

static void lifting_a_mute_is_announced(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    mute(alice, 0);
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    fake_mute(alice->world->host, ALICE, NULL);
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    assert_heard(alice, DOWN,
                 "SV_CHAT 0 -1 You are muted until further notice: spam\n"
                 "SV_CHAT 0 -1 You are no longer muted.\n");
}

static void the_ways_round_a_mute_are_closed(void **state)
{
    static const char *const texts[] = {
        "hi",
        "/w bob hi",
        "/WHISPER bob hi",
        "/c hi",
        "/converse hi",
        "/me hi",
        "/ w bob hi",
        "/mc;w bob hi",
        "/timeout x;w bob hi",
        "/mc;mc;w bob hi",
        "/timeoutx",
        "/save hi",
        "/rank hi",
        "/points\thi",
        " /timeout x",
        "/\tw bob hi",
    };
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    mute(alice, 0);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        pair_send(alice, UP, "CL_SAY 1 %s", texts[i]);
    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("CL_SAY 0 not vital"), false);
    pair_send(alice, UP, "CL_CHANGEINFO hi hi -1 default 0 0 0");
    pair_send(alice, UP, "CL_CALLVOTE kick 1 hi");
    assert_heard(alice, UP, "CL_CALLVOTE kick 1 \n");
}

static void commands_that_say_nothing_still_work(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    mute(alice, 0);
    pair_send(alice, UP, "CL_SAY 0 /timeout abc");
    pair_send(alice, UP, "CL_SAY 0 /mc;Timeout abc; showall 1;");
    assert_heard(alice, UP, "CL_SAY 0 /timeout abc\nCL_SAY 0 /mc;Timeout abc; showall 1;\n");
    pair_send(alice, UP, "CL_SAY 0 /mc;w bob hi;timeout abc;me \"a;b\"");
    assert_heard(alice, UP, "CL_SAY 0 /mc;timeout abc\n");
}

static void a_muted_player_cannot_hide_chat_in_a_broken_packet(void **state)
{
    struct world *world = *state;

    mute(world_connect(world, ALICE), 0);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\1\0\4\x22\0a\0" TOKEN)),
                     DROP_MALFORMED);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES("\0\0\1\x40\4\1\x22\0a\0?" TOKEN)),
                     DROP_MALFORMED);
}

static void practice_and_team_commands_still_work(void **state)
{
    static const char *const texts[] = {
        "/tc",        "/lasttp",   "/back", "/unpractice", "/cancelswap", "/rescuemode manual",
        "/team0mode", "/tpxy 1 2", "/rank", "/save ",
    };
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    mute(alice, 0);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        pair_send(alice, UP, "CL_SAY 0 %s", texts[i]);
        assert_contains(pair_heard(alice, UP), texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(a_mute_is_announced_and_runs_out),
        auto_test(lifting_a_mute_is_announced),
        auto_test(the_ways_round_a_mute_are_closed),
        auto_test(commands_that_say_nothing_still_work),
        auto_test(a_muted_player_cannot_hide_chat_in_a_broken_packet),
        auto_test(practice_and_team_commands_still_work),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
