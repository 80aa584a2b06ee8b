/* Rules with a rate, rules that punish, and rules on names. */
#include "support/config_files.h"
#include "support/ddnet_fixture.h"

#include "games/ddnet/rules/hits.h"

#include <stdio.h>
#include <string.h>

#define SAY(number, text) "\x40\6" number "\x22\0" text "\0"
#define REST " -1 default 1 2 3"
#define SPAM "{ message = 'cl_say', over = '2 in 10s', action = 'drop' }"
#define MUTE "action = { mute = { seconds = 60, reason = 'spam' } }"
#define NAME "message = 'name', contains = 'bad', "

/* As a reload with these rules does. */
static void load(struct world *world, const char *rules)
{
    struct ddnet_settings *settings = world_settings(world);
    struct config *config;
    char text[1024];

    snprintf(text, sizeof text, "server = '127.0.0.1:1'\nrule = [%s]", rules);
    config = config_of(text, NULL);
    ddnet_rules_carry_over(config->defaults, route_spec_of(world->host->route));
    rule_set_unref(settings->rules);
    settings->rules = rule_set_ref(ddnet_settings_of(config->defaults)->rules);
    config_free(config);
    fake_reload(world->host, NULL);
}

static uint64_t hits(struct world *world, size_t index)
{
    struct rule_info info;

    assert_true(ddnet_rules_describe(route_spec_of(world->host->route), index, &info));
    return info.hits;
}

static bool passes(struct pair *pair, const char *line)
{
    pair_send(pair, UP, "CL_SAY 0 %s", line);
    return *pair_heard(pair, UP) != 0;
}

/* Does what the control thread does with the last command, which is a mute. */
static void store_mute(struct pair *pair)
{
    struct fake_host *host = pair->world->host;
    int64_t until_ms = fake_unix_ms(host) + host->commands[host->command_count - 1].duration_ms;

    fake_mute(host, pair->address, &(struct sanction){ .reason = "spam", .until_ms = until_ms });
    pair_order(pair, (struct order){ ORDER_CHECK_MUTE });
    pair_reply(pair, (struct command_result){ COMMAND_DONE });
}

static void a_rate_is_each_players_own_and_slides(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);
    struct pair *bob = world_connect(*state, BOB);

    load(*state, SPAM);
    assert_true(passes(alice, "one"));
    world_run(*state, 6000);
    assert_true(passes(alice, "two"));
    world_run(*state, 4000);
    assert_true(passes(alice, "three"));
    world_run(*state, 5000);
    assert_false(passes(alice, "four"));
    assert_true(passes(bob, "one"));
    world_run(*state, 2000);
    assert_false(passes(alice, "the dropped one counts too"));
    world_run(*state, 8000);
    assert_true(passes(alice, "six"));
    assert_int_equal(hits(*state, 0), 2);
}

static void commands_that_nobody_sees_count_only_if_the_rule_names_them(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, SPAM ", { message = 'cl_say', contains = '/top', over = '1 in 1m', "
                      "action = 'drop' }");
    for (int i = 0; i < 5; i++)
        assert_true(passes(alice, "/pause"));
    assert_true(passes(alice, "/top5"));
    assert_false(passes(alice, "/top5"));
    assert_true(passes(alice, "/me one"));
    assert_true(passes(alice, "/w bob two"));
    assert_false(passes(alice, "/mc;pause;me three"));
}

static void repeats_are_found_among_other_lines_and_in_disguise(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ message = 'cl_say', over = '2 in 1h', repeats = true, action = 'drop' }");
    assert_true(passes(alice, "buy gold"));
    assert_true(passes(alice, "BUY  gold"));
    for (int i = 0; i < 64; i++) {
        pair_send(alice, UP, "CL_SAY 0 line %d", i);
        assert_contains(pair_heard(alice, UP), "line");
    }
    assert_false(passes(alice, "b u y gоld"));
    assert_true(passes(alice, "buy silver"));
}

static void a_chunk_counts_once_however_it_arrives(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    load(world, "{ message = 'cl_say', over = '40 in 1h', action = 'drop' }");
    world->loss_percent = world->duplicate_percent = 20;
    world->jitter_ns = 100 * NS_PER_MS;
    for (int i = 1; i <= 43; i++)
        pair_send(alice, UP, "CL_SAY 0 %d", i);
    world_run(world, 30000);
    assert_string_equal(strstr(pair_heard(alice, UP), "CL_SAY 0 40"), "CL_SAY 0 40\n");
    assert_int_equal(hits(world, 0), 3);
}

static void a_reload_keeps_the_counts_of_the_rules_that_stay(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ name = 'a', message = 'cl_say', over = '1 in 1m', action = 'log' }, " SPAM);
    assert_true(passes(alice, "one") && passes(alice, "two"));
    assert_false(passes(alice, "three"));
    load(*state, "{ message = 'cl_say', over = '1 in 1m', action = 'log' }, "
                 "{ message = 'cl_kill', action = 'log' }, "
                 "{ name = 'a', message = 'cl_say', over = '2 in 1h', action = 'log' }, "
                 "{ action = 'drop', over = '2 in 10s', message = 'cl_say' }");
    assert_false(passes(alice, "four"));
    assert_int_equal(hits(*state, 0), 0);
    assert_int_equal(hits(*state, 2), 3);
    assert_int_equal(hits(*state, 3), 2);
    load(*state, "{ message = 'cl_say', over = '2 in 11s', action = 'drop' }");
    assert_true(passes(alice, "five"));
    assert_int_equal(hits(*state, 0), 0);
}

static void a_mute_holds_from_the_offending_line_on(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);
    const struct command *mute = world->host->commands;

    load(world, "{ name = 'flood', message = 'cl_say', over = '1 in 1h', " MUTE " }");
    assert_true(passes(alice, "one"));
    assert_false(passes(alice, "two") || passes(alice, "three") || passes(alice, "four"));
    assert_true(passes(alice, "/pause"));
    assert_int_equal(world->host->command_count, 1);
    assert_int_equal(mute->kind, COMMAND_MUTE);
    assert_int_equal(mute->level, LEVEL_RULE);
    assert_int_equal(mute->duration_ms, 60000);
    assert_string_equal(mute->by, "flood");
    assert_string_equal(mute->reason, "spam");
    assert_string_equal(mute->target.route, "");
    assert_string_equal(span_text(&mute->target.range).text, "192.0.2.1");
    store_mute(alice);
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 You are muted for 60 seconds: spam\n");
    assert_false(passes(alice, "five"));

    fake_mute(world->host, ALICE, NULL);
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    assert_true(passes(alice, "a fresh start"));
}

static void a_mute_is_never_shortened_and_seldom_lengthened(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    load(world, "{ message = 'cl_emoticon', routes = ['main'], " MUTE " }");
    for (int i = 0; i < 20; i++) {
        world_run(world, 100);
        pair_send(alice, UP, "CL_EMOTICON");
        store_mute(alice);
    }
    assert_int_equal(world->host->command_count, 4);
    assert_string_equal(world->host->commands[0].target.route, "main");
    fake_mute(world->host, ALICE, &(struct sanction){ .until_ms = 0 });
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    world_run(world, 30000);
    pair_send(alice, UP, "CL_EMOTICON");
    assert_int_equal(world->host->command_count, 4);
    assert_heard(alice, UP, "");
}

static void nothing_passes_while_a_kick_is_on_its_way(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    load(world, "{ message = 'cl_say', contains = 'bad', action = 'kick' }");
    fake_deliver(
        world->host, ALICE, UP,
        BYTES("\0\0\4" SAY("\1", "yes") SAY("\2", "bad") SAY("\3", "bad") SAY("\4", "and") TOKEN));
    assert_left(world, FAKE_UP, BYTES("\0\0\1" SAY("\1", "yes") TOKEN));
    fake_advance(world->host, 0);
    assert_int_equal(world->host->command_count, 1);
    assert_int_equal(world->host->commands[0].kind, COMMAND_KICK);
    assert_int_equal(world->host->commands[0].target.session_id, pair_session(alice)->view.id);
    assert_string_equal(world->host->commands[0].by, "rule 1");
}

static void a_busy_control_thread_lets_nobody_off(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    load(world, "{ message = 'cl_say', contains = 'bad', action = { mute = { seconds = 0 } } }, "
                "{ message = 'cl_say', contains = 'worse', action = 'kick' }");
    fake_stall(world->host);
    assert_false(passes(alice, "bad"));
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 You are muted for 60 seconds.\n");
    assert_contains(world->host->log, "too busy to record what a rule did rule=rule 1 action=mute");
    world_run(world, 58000);
    assert_false(passes(alice, "good"));
    world_run(world, 2000);
    assert_true(passes(alice, "good"));
    pair_send(alice, UP, "CL_SAY 0 worse");
    assert_string_equal(fake_ended(world->host, ALICE), "kicked");
}

static void a_dropped_name_or_clan_leaves_the_one_before(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);
    struct pair *bob = world_connect_over(*state, BOB, &ddnet_wire_07);

    load(*state, "{ " NAME "action = 'drop' }, "
                 "{ message = 'Clan', contains = 'bad', action = 'drop' }");
    pair_send(alice, UP, "CL_STARTINFO badger badge" REST);
    pair_send(alice, UP, "CL_CHANGEINFO alice bees" REST);
    pair_send(alice, UP, "CL_CHANGEINFO bad bad -1 santa 1 2 3");
    assert_heard(alice, UP,
                 "CL_STARTINFO nameless tee " REST "\nCL_CHANGEINFO alice bees" REST
                 "\nCL_CHANGEINFO alice bees -1 santa 1 2 3\n");
    pair_send(bob, UP, "CL_STARTINFO bad bad -1 standard");
    assert_heard(bob, UP, "CL_STARTINFO (1)nameless tee  -1 standard\n");

    load(*state, "{ message = 'clan', contains = 'bee', action = 'drop' }");
    pair_send(alice, UP, "CL_CHANGEINFO alice bees" REST);
    assert_heard(alice, UP, "CL_CHANGEINFO alice " REST "\n");
}

static void a_rewritten_name_is_then_made_unique(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);
    struct pair *bob = world_connect(*state, BOB);

    load(*state, "{ " NAME "action = 'mask' }, "
                 "{ message = 'clan', contains = 'bad', action = { replace = { text = 'ok' } } }");
    pair_send(alice, UP, "CL_STARTINFO so_bad bad" REST);
    pair_send(bob, UP, "CL_STARTINFO so_bad good" REST);
    assert_heard(alice, UP, "CL_STARTINFO so_*** ok" REST "\n");
    assert_heard(bob, UP, "CL_STARTINFO (1)so_*** good" REST "\n");
}

static void a_name_is_also_judged_as_the_server_would_cut_it(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ message = 'name', matches = 'bad$', action = 'mask' }, "
                 "{ message = 'clan', matches = 'bad$', action = 'drop' }");
    pair_send(alice, UP, "CL_STARTINFO twelve_bytesbadge 8_bytes_badge" REST);
    assert_heard(alice, UP, "CL_STARTINFO twelve_bytes*** " REST "\n");
}

static void a_mask_does_not_move_the_cut_of_a_name(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ message = 'name', matches = 'bad$', action = 'drop' }, "
                 "{ message = 'name', contains = 'éé', action = 'mask' }");
    pair_send(alice, UP, "CL_STARTINFO éé_ten_bytesbadge clan" REST);
    assert_heard(alice, UP, "CL_STARTINFO **_ten_bytesb clan" REST "\n");
}

static void what_the_server_cuts_off_hides_no_repeat_and_no_word_in_a_vote(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ message = 'cl_say', over = '1 in 1h', repeats = true, action = 'drop' }, "
                 "{ message = 'cl_callvote', matches = 'bad$', action = 'mask' }");
    pair_send(alice, UP, "CL_SAY 0 %0255d one", 0);
    assert_contains(pair_heard(alice, UP), "one");
    pair_send(alice, UP, "CL_SAY 0 %0255d two", 0);
    pair_send(alice, UP, "CL_CALLVOTE kick 1 \ttwelve_bytesbadge");
    assert_heard(alice, UP, "CL_CALLVOTE kick 1 \ttwelve_bytes***\n");
}

static void a_rename_that_the_client_repeats_is_one_offence(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    load(world, "{ " NAME "action = { notice = { text = 'no' } } }, { " NAME MUTE " }");
    for (int second = 0; second < 70; second++) {
        pair_send(alice, UP, "CL_CHANGEINFO bad clan" REST);
        if (second == 0)
            store_mute(alice);
        world_run(world, 1000);
        assert_null(strstr(pair_heard(alice, UP), "bad"));
    }
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 no\nSV_CHAT 0 -1 You are muted for 60 seconds: spam\n");
    assert_int_equal(world->host->command_count, 1);
    pair_send(alice, UP, "CL_CHANGEINFO worse_than_bad clan" REST);
    assert_int_equal(hits(world, 1), 2);
}

static void a_rename_past_the_rate_waits(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    load(*state, "{ message = 'name', over = '2 in 10s', action = 'drop' }");
    pair_send(alice, UP, "CL_STARTINFO a clan" REST);
    for (int i = 0; i < 3; i++)
        pair_send(alice, UP, "CL_CHANGEINFO b clan" REST);
    pair_heard(alice, UP);
    for (int second = 0; second < 10; second++) {
        pair_send(alice, UP, "CL_CHANGEINFO c clan" REST);
        assert_heard(alice, UP, "CL_CHANGEINFO b clan" REST "\n");
        world_run(*state, 950);
    }
    pair_send(alice, UP, "CL_CHANGEINFO c clan" REST);
    assert_heard(alice, UP, "CL_CHANGEINFO c clan" REST "\n");
}

static void a_name_out_of_turn_cannot_slip_past(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    load(world, "{ " NAME "action = 'kick' }");
    fake_deliver(world->host, ALICE, UP,
                 BYTES("\0\0\1\x40\6\2\x28"
                       "bad\0\0" TOKEN));
    assert_left(world, FAKE_UP, BYTES("\x10\0\0\0" TOKEN));
    assert_int_equal(hits(world, 0), 0);
    assert_passes(world, ALICE, UP,
                  BYTES("\0\0\1\x40\6\2\x28"
                        "yes\0\0" TOKEN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(a_rate_is_each_players_own_and_slides),
        auto_test(commands_that_nobody_sees_count_only_if_the_rule_names_them),
        auto_test(repeats_are_found_among_other_lines_and_in_disguise),
        auto_test(a_chunk_counts_once_however_it_arrives),
        auto_test(a_reload_keeps_the_counts_of_the_rules_that_stay),
        auto_test(a_mute_holds_from_the_offending_line_on),
        auto_test(a_mute_is_never_shortened_and_seldom_lengthened),
        auto_test(nothing_passes_while_a_kick_is_on_its_way),
        auto_test(a_busy_control_thread_lets_nobody_off),
        auto_test(a_dropped_name_or_clan_leaves_the_one_before),
        auto_test(a_rewritten_name_is_then_made_unique),
        auto_test(a_name_is_also_judged_as_the_server_would_cut_it),
        auto_test(a_mask_does_not_move_the_cut_of_a_name),
        auto_test(what_the_server_cuts_off_hides_no_repeat_and_no_word_in_a_vote),
        auto_test(a_rename_that_the_client_repeats_is_one_offence),
        auto_test(a_rename_past_the_rate_waits),
        auto_test(a_name_out_of_turn_cannot_slip_past),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
