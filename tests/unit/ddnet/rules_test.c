#include "support/ddnet_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* CL_SAY with a text of three letters, as a vital chunk. */
#define SAY(number, text) "\x40\6" number "\x22\0" text "\0"

static void set_pattern(struct rule *rule, const char *pattern)
{
    struct error err;

    assert_true(rule_compile(rule, pattern, strlen(pattern), &err));
}

static void rules_run_in_order_until_one_drops(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_CL_SAY, "one", RULE_REPLACE, "two");
    world_add_rule(world, DDNET_CL_SAY, "two", RULE_NOTICE, "before");
    world_add_rule(world, DDNET_CL_SAY, "two", RULE_DROP, NULL);
    world_add_rule(world, DDNET_CL_SAY, "two", RULE_NOTICE, "after");
    pair_send(alice, UP, "CL_SAY 1 number one");
    pair_send(alice, UP, "CL_SAY 1 ONE");
    assert_heard(alice, UP, "CL_SAY 1 ONE\n");
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 before\n");
    assert_int_equal(alice->ends[UP].acked, 2);
}

static void a_rule_keeps_to_its_routes_and_its_pattern(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    struct rule *elsewhere = world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);

    elsewhere->routes = calloc(1, sizeof *elsewhere->routes);
    elsewhere->routes[0][0] = 'x';
    elsewhere->route_count = 1;
    set_pattern(world_add_rule(world, DDNET_CL_SAY, "b", RULE_REPLACE, "hit"), "^a+.$");
    pair_send(alice, UP, "CL_SAY 0 aab");
    pair_send(alice, UP, "CL_SAY 0 aac");
    pair_send(alice, UP, "CL_SAY 0 baa");
    assert_heard(alice, UP, "CL_SAY 0 hit\nCL_SAY 0 aac\nCL_SAY 0 baa\n");
}

static void a_pattern_that_backtracks_gives_up(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    set_pattern(world_add_rule(world, DDNET_CL_SAY, NULL, RULE_REPLACE, "hit"), "^(0+)+$");
    pair_send(alice, UP, "CL_SAY 0 %060d", 1);
    assert_contains(pair_heard(alice, UP), "001\n");
    assert_contains(world->host->log, "pattern too costly, so not matched");
}

static void padding_gets_no_line_past_a_drop_or_a_mask(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    struct rule *rule = world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);

    set_pattern(rule, "(0+)+x|darn");
    pair_send(alice, UP, "CL_SAY 0 %030d darn x", 0);
    pair_send(alice, UP, "CL_SAY 0 000 fine x");
    assert_heard(alice, UP, "CL_SAY 0 000 fine x\n");
    assert_contains(world->host->log, "pattern too costly, so taken as matched");
    rule->action = RULE_MASK;
    pair_send(alice, UP, "CL_SAY 0 %030d darn x", 0);
    assert_heard(alice, UP, "CL_SAY 0 *************************************\n");
}

static void steps_add_up_over_the_whole_line(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    /* No place in the line costs 10,000 steps. */
    set_pattern(world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL),
                "\\w+\\s*\\w{0,3}\\.(com|gg)");
    pair_send(alice, UP, "CL_SAY 0 %0250d .x", 0);
    assert_contains(pair_heard(alice, UP), "0 .x\n");
    pair_send(alice, UP, "CL_SAY 0 %0900d .x", 0);
    assert_heard(alice, UP, "");
    assert_contains(world->host->log, "pattern too costly, so taken as matched");
}

static void the_log_hides_codes_and_passwords(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_LOG, NULL);
    world_add_rule(world, DDNET_RCON_CMD, NULL, RULE_LOG, NULL);
    pair_send(alice, UP, "CL_SAY 0 /mc;timeout sesame");
    pair_send(alice, UP, "RCON_CMD sv_rcon_password sesame");
    pair_send(alice, UP, "CL_SAY 0 hello");
    assert_contains(world->host->log, "rule matched rule=test direction=up kind=CL_SAY text=hello");
    assert_null(strstr(world->host->log, "sesame"));
    assert_int_equal(world->changed, 0);
}

static void a_resend_gets_the_same_rewrite_and_no_second_effect(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_REDIRECT, "novice");
    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_REPLACE, "new");
    fake_deliver(world->host, ALICE, UP, BYTES("\0\0\1" SAY("\1", "bad") TOKEN));
    fake_deliver(world->host, ALICE, UP, BYTES("\0\0\1" SAY("\1", "bad") TOKEN));
    assert_left(world, FAKE_UP, BYTES("\0\0\1" SAY("\1", "new") TOKEN));
    assert_left(world, FAKE_UP, BYTES("\0\0\1" SAY("\1", "new") TOKEN));
    assert_int_equal(world->host->command_count, 1);
    assert_string_equal(world->host->commands[0].destination, "novice");
    assert_string_equal(world->host->commands[0].by, "test");
}

static void a_chunk_out_of_turn_cannot_slip_past(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    fake_deliver(world->host, ALICE, UP, BYTES("\0\0\1" SAY("\2", "bad") TOKEN));
    assert_left(world, FAKE_UP, BYTES("\x10\0\0\0" TOKEN));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\x10\0\0\0" TOKEN));
    assert_left(world, FAKE_DOWN, BYTES("\x50\0\0\0" TOKEN));

    /* Nor can it take the number of one that was let through, in case the server missed that. */
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\1", "yes") TOKEN));
    fake_deliver(world->host, ALICE, UP, BYTES("\0\0\1" SAY("\1", "bad") TOKEN));
    assert_left(world, FAKE_UP, BYTES("\0\0\1" SAY("\1", "yes") TOKEN));
}

static void output_that_outgrows_a_packet_is_split(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    char text[1100] = "";

    memset(text, 'x', sizeof text - 1);
    world_add_rule(world, DDNET_SV_CHAT, NULL, RULE_REPLACE, text);
    for (int i = 0; i < 5; i++)
        ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("SV_CHAT 0 %d hi", i), true);
    world_run(world, 20);
    assert_int_equal(alice->ends[UP].taken, 5);
    assert_int_equal(strlen(pair_heard(alice, DOWN)), 5 * (strlen("SV_CHAT 0 0 \n") + 1019));
}

static void a_rule_reaches_messages_that_are_not_vital(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_SNAPEMPTY, NULL, RULE_DROP, NULL);
    ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("INPUTTIMING 5 6"), false);
    ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("SNAPEMPTY"), false);
    world_run(world, 20);
    assert_heard(alice, DOWN, "INPUTTIMING 5 6\n");
}

static void a_notice_waits_until_the_player_is_in_the_game(void **state)
{
    struct pair *alice = world_connect(*state, ALICE);

    world_add_rule(*state, DDNET_MAP_CHANGE, NULL, RULE_NOTICE, "welcome");
    pair_send(alice, DOWN, "MAP_CHANGE hub 1 2");
    assert_heard(alice, DOWN, "MAP_CHANGE hub 1 2\n");
    pair_send(alice, UP, "ENTERGAME");
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 welcome\n");
}

static void what_is_unacknowledged_stays_within_half_the_circle(void **state)
{
    struct world *world = *state;
    size_t issued = 0;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_NOTICE, "hi");
    for (unsigned number = 1; number <= 5000; number++) {
        uint8_t data[] = "\0\0\1" SAY("?", "yes") TOKEN;

        data[4] |= (uint8_t)(number >> 2 & 0xf0);
        data[5] = (uint8_t)number;
        fake_deliver(world->host, ALICE, UP, data, sizeof data - 1);
        issued += fake_drain(world->host, FAKE_DOWN);
    }
    assert_in_range(issued, 100, DDNET_SEQUENCES / 2 - 1);
}

static void a_pile_of_notices_does_not_block_the_gap_that_holds_it_up(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    char text[1000] = "";

    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 12; i++)
        world_add_rule(world, DDNET_CL_SAY, NULL, RULE_NOTICE, text);
    world->loss_percent = 100;
    pair_send(alice, DOWN, "SV_MOTD lost");
    world->loss_percent = 0;
    for (int i = 0; i < 3; i++)
        ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("CL_SAY 0 hi"), true);
    ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("SV_MOTD ahead"), true);
    ddnet_peer_flush(&alice->ends[DOWN], world->host->now_ns);
    world_run(world, 3000);
    assert_int_equal(alice->ends[UP].taken, 2 + 3 * 12);
}

static void a_chunk_taken_out_of_turn_is_screened_once_and_changes_no_byte(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_LOG, NULL);
    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\2", "two") TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\1", "one") TOKEN));
    assert_null(strstr(world->host->log, "text=two"));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\2\0\0" TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\2", "two") TOKEN));
    assert_contains(world->host->log, "text=two");
    assert_null(strstr(strstr(world->host->log, "text=two") + 1, "text=two"));
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\3", "end") TOKEN));
    assert_contains(world->host->log, "text=end");
}

static void a_chunk_never_read_is_asked_for_only_under_a_changing_rule(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\2", "two") TOKEN));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\2\0\0" TOKEN));
    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    assert_passes(world, ALICE, UP, BYTES("\0\0\1" SAY("\4", "end") TOKEN));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\x10\4\0\0" TOKEN));
    assert_left(world, FAKE_DOWN, BYTES("\x50\2\0\0" TOKEN));
}

static void a_logged_console_line_gives_no_password_away(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_RCON_LINE, NULL, RULE_LOG, NULL);
    pair_send(alice, DOWN, "RCON_LINE 2026-01-02 03:04:05 I console: Value: hunter2");
    assert_contains(world->host->log, "text=(hidden)");
    assert_null(strstr(world->host->log, "hunter2"));
}

static void assert_becomes(struct pair *pair, const char *said, const char *heard)
{
    char line[128];

    snprintf(line, sizeof line, "CL_SAY 0 %s\n", heard);
    pair_send(pair, UP, "CL_SAY 0 %s", said);
    assert_heard(pair, UP, line);
}

static void join_with_a_space(struct world *world, const char *address, const char *name)
{
    struct ddnet_body body = ddnet_body_of("CL_STARTINFO %s clan -1 default 0 0 0", name);

    *(uint8_t *)memchr(body.bytes, '_', body.len) = ' ';
    pair_send_body(world_connect(world, address), UP, body);
}

static void a_replacement_keeps_a_whisper_and_a_command_what_they_are(void **state)
{
    static const char *const cases[][2] = {
        { "darn it", "oh; \"no\"" },
        { "/w bob darn it", "/w bob oh; \"no\"" },
        { "/WHISPER  bob darn it", "/WHISPER  bob oh; \"no\"" },
        { "/w big bob darn it", "/w big bob oh; \"no\"" },
        { "/w \"a \\\" b\" darn it", "/w \"a \\\" b\" oh; \"no\"" },
        { "/w darn", "/w darn" },
        { "/c darn it", "/c oh; \"no\"" },
        { "/me darn it", "/me oh; \"no\"" },
        { "/darn", "/darn" },
        { "/timeout darn", "/timeout darn" },
        { "/mc;timeout a;me darn;kill", "/mc;timeout a;me \"oh; \\\"no\\\"\";kill" },
        { "/hub now", "/spec" },
        { "/c hub", "/c /spec" },
    };
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    join_with_a_space(world, BOB, "big_bob");
    world_add_rule(world, DDNET_CL_SAY, "darn", RULE_REPLACE, "oh; \"no\"");
    world_add_rule(world, DDNET_CL_SAY, "hub", RULE_REPLACE, "/spec");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_becomes(alice, cases[i][0], cases[i][1]);
    world_settings(world)->unique_names = false;
    join_with_a_space(world, CAROL, "old_carol");
    assert_becomes(alice, "/w old carol darn", "/w old carol oh; \"no\"");
}

static void a_mask_keeps_a_whisper_and_a_command_working(void **state)
{
    static const char *const cases[][2] = {
        { "darn it, darn", "**** it, ****" },
        { "/w darn darn it", "/w darn **** it" },
        { "/w big darn darn it", "/w big darn **** it" },
        { "/w \"a darn\" darn", "/w \"a darn\" ****" },
        { "/c d;n", "/c ***" },
        { "/me darn it", "/me **** it" },
        { "/darn", "/darn" },
        { "/timeout darn", "/timeout darn" },
        { "/mc;timeout darn;me darn;darn", "/mc;timeout darn;me ****;darn" },
        { "/mc;me \"a;darn;timeout darn\"", "/mc;me \"a;****;timeout ****\"" },
        { "/mc;me d;n", "/mc;me *;n" },
    };
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    join_with_a_space(world, BOB, "big_darn");
    set_pattern(world_add_rule(world, DDNET_CL_SAY, NULL, RULE_MASK, NULL), "darn|d;n|/");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_becomes(alice, cases[i][0], cases[i][1]);
    world_add_rule(world, DDNET_CL_SAY, "ё", RULE_MASK, NULL);
    assert_becomes(alice, "ёж \xff ёё", "*ж \xff **");
}

static void a_pattern_knows_the_letters_of_every_script(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    set_pattern(world_add_rule(world, DDNET_CL_SAY, NULL, RULE_REPLACE, "hit"),
                "(?i)\\bдурак\\b|\\bass\\b|^\\w+!$");
    assert_becomes(alice, "ты ДУРАК", "hit");
    assert_becomes(alice, "\xff дурак", "hit");
    assert_becomes(alice, "дураки", "дураки");
    assert_becomes(alice, "ça assèche", "ça assèche");
    assert_becomes(alice, "an ass", "hit");
    assert_becomes(alice, "été!", "hit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(rules_run_in_order_until_one_drops),
        auto_test(a_rule_keeps_to_its_routes_and_its_pattern),
        auto_test(a_pattern_that_backtracks_gives_up),
        auto_test(steps_add_up_over_the_whole_line),
        auto_test(the_log_hides_codes_and_passwords),
        auto_test(a_resend_gets_the_same_rewrite_and_no_second_effect),
        auto_test(a_chunk_out_of_turn_cannot_slip_past),
        auto_test(output_that_outgrows_a_packet_is_split),
        auto_test(a_rule_reaches_messages_that_are_not_vital),
        auto_test(a_notice_waits_until_the_player_is_in_the_game),
        auto_test(what_is_unacknowledged_stays_within_half_the_circle),
        auto_test(a_pile_of_notices_does_not_block_the_gap_that_holds_it_up),
        auto_test(a_chunk_taken_out_of_turn_is_screened_once_and_changes_no_byte),
        auto_test(a_chunk_never_read_is_asked_for_only_under_a_changing_rule),
        auto_test(a_logged_console_line_gives_no_password_away),
        auto_test(a_replacement_keeps_a_whisper_and_a_command_what_they_are),
        auto_test(padding_gets_no_line_past_a_drop_or_a_mask),
        auto_test(a_mask_keeps_a_whisper_and_a_command_working),
        auto_test(a_pattern_knows_the_letters_of_every_script),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
