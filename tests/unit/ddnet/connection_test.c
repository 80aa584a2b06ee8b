#include "support/ddnet_fixture.h"

#include <stdio.h>
#include <string.h>

#define CONNECT "\x10\0\0\1TKEN\xff\xff\xff\xff"
#define QUERY "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xffgie3\1"
#define SIXUP_ANSWER "\4\0\0abcd\5efgh"
#define SIXUP_ACCEPT "\4\0\0abcd\2hgfe"
/* Claims two chunks and holds one: CL_SAY "bad", number 1. */
#define CUT_SHORT "\0\0\2\x40\6\1\x22\0bad\0" TOKEN

static const uint8_t sixup_request[520] = "\4\0\0\xff\xff\xff\xff\5abcd";

static struct protocol_session *session_of(struct world *world, const char *client)
{
    return &fake_session(world->host, client)->view;
}

static void another_game_passes_without_state(void **state)
{
    struct world *world = *state;

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    assert_passes(world, ALICE, UP, BYTES("\xff\xff\xff\xffgetstatus 12345"));
    assert_passes(world, ALICE, UP, BYTES(CUT_SHORT));
    assert_passes(world, ALICE, DOWN, BYTES("anything"));
    assert_passes(world, ALICE, UP, BYTES(CONNECT));
    assert_null(session_of(world, ALICE)->state);
    assert_int_equal(session_of(world, ALICE)->trust, TRUST_UNKNOWN);
    assert_int_equal(session_of(world, ALICE)->timeout_ms, 0);
    assert_string_equal(describe_client(world, ALICE).protocol, "raw");
}

static void only_the_echoed_token_earns_a_full_life(void **state)
{
    struct world *world = *state;

    assert_passes(world, ALICE, UP, BYTES(QUERY));
    assert_int_equal(session_of(world, ALICE)->trust, TRUST_QUERY);
    assert_in_range(session_of(world, ALICE)->timeout_ms, 1, 5000);
    assert_passes(world, ALICE, UP, BYTES(CONNECT));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\3nope"));
    assert_int_equal(session_of(world, ALICE)->trust, TRUST_HANDSHAKE);
    assert_in_range(session_of(world, ALICE)->timeout_ms, 1, 5000);
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\3" TOKEN));
    assert_passes(world, ALICE, UP, BYTES(QUERY));
    assert_int_equal(session_of(world, ALICE)->trust, TRUST_PROVEN);
    assert_int_equal(session_of(world, ALICE)->timeout_ms, 0);
    assert_contains(world->host->log, "protocol=ddnet ");
}

static void nothing_is_injected_before_the_handshake_ends(void **state)
{
    struct world *world = *state;

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_NOTICE, "hi");
    assert_passes(world, ALICE, UP, BYTES(CONNECT));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\0\0\1\x40\4\1\x22\0a\0" TOKEN));
    fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN));
    assert_left(world, FAKE_DOWN, BYTES("\0\0\1\x40\6\1\6\0\x40hi\0" TOKEN));
}

static void a_tokenless_connection_is_labelled_and_untouched(void **state)
{
    struct world *world = *state;

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    assert_passes(world, BOB, UP, BYTES("\x10\0\0\1"));
    assert_passes(world, BOB, UP, BYTES("\0\0\1\x40\4\1\x22\0a\0"));
    assert_string_equal(describe_client(world, BOB).protocol, "ddnet-tokenless");
}

static void each_handshake_decides_afresh(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    assert_passes(world, ALICE, UP, sixup_request, sizeof sixup_request);
    assert_passes(world, ALICE, DOWN, BYTES(SIXUP_ANSWER));
    assert_passes(world, ALICE, DOWN, BYTES(SIXUP_ACCEPT));
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\0"));
    assert_string_equal(describe_client(world, ALICE).protocol, "ddnet-0.7");
    pair_rejoin(alice);
    pair_send(alice, UP, "CL_SAY 0 bad");
    assert_heard(alice, UP, "");
    assert_string_equal(describe_client(world, ALICE).protocol, "ddnet");
}

static void assert_still_read(struct pair *pair)
{
    pair_send(pair, UP, "CL_SAY 0 bad");
    pair_send(pair, UP, "CL_SAY 0 good");
    assert_heard(pair, UP, "CL_SAY 0 good\n");
    assert_string_equal(describe_client(pair->world, pair->address).protocol, "ddnet");
}

static void answers_to_other_dialects_change_no_open_connection(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    assert_passes(world, ALICE, UP, sixup_request, sizeof sixup_request);
    assert_passes(world, ALICE, DOWN, BYTES(SIXUP_ANSWER));
    assert_passes(world, ALICE, DOWN, BYTES(SIXUP_ACCEPT));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\4\0\0abcd\4no 0.7 here\0"));
    assert_still_read(alice);

    /* Tokens that the client chose to match a query's answer, and a snapshot. */
    fake_deliver(world->host, ALICE, DOWN, BYTES("\4\0\0\xff\xff\xff\xff\2hgfe"));
    fake_deliver(world->host, ALICE, DOWN, BYTES(QUERY));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\4\0\0\0\3\x0d\1\2hgfe"));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\0\0\1\0\3\x0d\1\1" TOKEN));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\x10\0\0\2"));
    fake_drain(world->host, FAKE_DOWN);
    assert_still_read(alice);
    world_run(world, 5000);
    assert_still_read(alice);
}

static void a_tokenless_connection_follows_one_that_the_server_gave_up(void **state)
{
    struct world *world = *state;

    world_join(world, ALICE, "alice", 19010);
    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    assert_passes(world, ALICE, DOWN, BYTES("\x10\0\0\2"));
    assert_int_not_equal(fake_deliver(world->host, ALICE, UP, BYTES(CUT_SHORT)), DROP_NONE);
    fake_advance(world->host, 4 * NS_PER_S);
    assert_passes(world, ALICE, UP, BYTES(CUT_SHORT));
    assert_string_equal(describe_client(world, ALICE).protocol, "ddnet-tokenless");
}

static void an_accept_on_which_servers_differ_reaches_none(void **state)
{
    struct world *world = *state;
    struct fake_host *host = world->host;

    world_connect(world, ALICE);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN "x")), DROP_MALFORMED);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN TOKEN)),
                     DROP_MALFORMED);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\1\3" TOKEN)), DROP_MALFORMED);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x18\0\0\3" TOKEN)), DROP_MALFORMED);
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\3" TOKEN));
}

static void forged_datagrams_change_nothing(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    pair_send(alice, UP, "CL_SAY 0 bad");
    assert_passes(world, ALICE, UP, BYTES(CONNECT));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\1"));
    assert_passes(world, ALICE, UP, sixup_request, sizeof sixup_request);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\0\3nope")), DROP_BAD_TOKEN);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\0\4nope")), DROP_BAD_TOKEN);
    pair_send(alice, UP, "CL_SAY 0 bad");
    pair_send(alice, UP, "CL_SAY 0 good");
    assert_heard(alice, UP, "CL_SAY 0 good\n");
}

static void strict_turns_away_what_would_evade_it(void **state)
{
    struct world *world = *state;
    struct fake_host *host = world->host;

    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("hello")), DROP_FILTERED);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN)), DROP_FILTERED);
    assert_null(fake_take(host, FAKE_PUBLIC));
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\1")), DROP_UNSUPPORTED);
    assert_left(world, FAKE_PUBLIC, BYTES("\x10\0\0\4Please use the DDNet client\0"));
    assert_null(fake_session(host, ALICE));

    /* A query opens a session, which must not become a way in. */
    world_settings(world)->query_cache = false;
    assert_passes(world, ALICE, UP, BYTES(QUERY));
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("hello")), DROP_FILTERED);
    assert_int_equal(fake_deliver(host, ALICE, UP, sixup_request, sizeof sixup_request),
                     DROP_UNSUPPORTED);
    assert_memory_equal(fake_take(host, FAKE_PUBLIC)->data, "\4\0\0abcd\4This", 12);
}

static void a_partly_read_packet_passes_only_while_nothing_guards(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_LOG, NULL);
    assert_passes(world, ALICE, UP, BYTES(CUT_SHORT));
    assert_passes(world, ALICE, UP, BYTES("\x80\0\1\xff"));
    world_add_rule(world, DDNET_CL_SAY, "worse", RULE_DROP, NULL);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES(CUT_SHORT)), DROP_MALFORMED);
    assert_int_equal(fake_deliver(world->host, ALICE, UP, BYTES("\x80\0\1\xff")), DROP_MALFORMED);
    /* The server took chunk 1 from it, so 2 is next. */
    assert_passes(world, ALICE, DOWN, BYTES("\x10\1\0\0" TOKEN));
    assert_passes(world, ALICE, UP, BYTES("\0\0\1\x40\4\2\x22\0a\0" TOKEN));
    assert_contains(world->host->log, "text=a ");
}

static void either_sides_close_ends_the_session(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_connect(world, BOB);
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\4" TOKEN));
    assert_passes(world, BOB, DOWN, BYTES("\x10\0\0\4bye\0" TOKEN));
    assert_string_equal(fake_ended(world->host, ALICE), "client closed");
    assert_string_equal(fake_ended(world->host, BOB), "server closed");
}

static void a_stop_closes_both_sides_of_a_renumbered_connection(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    world_add_rule(*state, DDNET_CL_SAY, NULL, RULE_NOTICE, "hi");
    world_add_rule(*state, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    pair_send(alice, UP, "CL_SAY 0 a");
    assert_true(pair_order(alice, (struct order){ ORDER_STOP }));
    assert_heard(alice, DOWN, "SV_CHAT 0 -1 hi\nCLOSE Server shutdown\n");
    assert_heard(alice, UP, "CLOSE Server shutdown\n");
}

static void a_kick_is_repeated_and_invites_no_reconnect(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    world->loss_percent = 100;
    pair_order(alice,
               (struct order){ ORDER_KICK, "awFULLy reserved Timeout, too WEAK connection" });
    world->loss_percent = 0;
    world_run(world, 20);
    assert_heard(alice, DOWN,
                 "CLOSE You were kicked: awFUL-Ly re-served Time-out, too WEAK con-nection\n");
    assert_passes(world, ALICE, UP, BYTES(CONNECT));
}

static void a_banned_newcomer_hears_why_but_a_flood_does_not(void **state)
{
    struct world *world = *state;
    struct fake_host *host = world->host;
    struct sanction ban = { .reason = "spam", .until_ms = fake_unix_ms(host) + 600 * MS_PER_S };
    char source[32];

    fake_ban(host, &ban);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(QUERY)), DROP_BANNED);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(CONNECT)), DROP_BANNED);
    assert_left(world, FAKE_PUBLIC, BYTES("\x10\0\0\4You are banned for 10 minutes: spam\0"));
    for (int i = 0; i < 1000; i++)
        fake_deliver(host, ALICE, UP, BYTES(CONNECT));
    assert_in_range(fake_drain(host, FAKE_PUBLIC), 1, 10);
    for (int i = 0; i < 1000; i++) {
        snprintf(source, sizeof source, "10.0.%d.%d:1", i / 250, i % 250);
        fake_deliver(host, source, UP, BYTES(CONNECT));
    }
    assert_in_range(fake_drain(host, FAKE_PUBLIC), 1, 100);
}

static void a_probe_tries_again_and_then_reports(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    route_probe(host->route);
    assert_left(*state, FAKE_ASKED, BYTES("xe\0\0\0\0\xff\xff\xff\xffgie3\1"));
    fake_advance(host, 2 * NS_PER_S);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 3);
    route_probe(host->route);
    fake_answer(host, BYTES(QUERY));
    fake_advance(host, 2 * NS_PER_S);
    assert_int_equal(host->event_count, 2);
    assert_int_equal(host->events[0].kind, EVENT_SERVER_DOWN);
    assert_int_equal(host->events[1].kind, EVENT_SERVER_UP);
}

static void inputs_are_recorded_when_wanted(void **state)
{
    static const int32_t values[] = { 1, -300, 20, 0, 0, 1, 1, 2, 0, 0 };
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);

    for (int wanted = 0; wanted <= 1; wanted++) {
        world->host->shard->view.records_inputs = wanted;
        ddnet_peer_queue(&alice->ends[UP],
                         ddnet_body_of("INPUT 100 103 40 1 -300 20 0 0 1 1 2 0 0"), false);
        ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("INPUT 100 104 40 1"), false);
        world_run(world, 20);
        assert_int_equal(world->host->input_count, wanted);
    }
    assert_int_equal(world->host->inputs[0].acked, 100);
    assert_int_equal(world->host->inputs[0].tick, 103);
    assert_int_equal(world->host->inputs[0].count, ARRAY_LEN(values));
    assert_memory_equal(world->host->inputs[0].values, values, sizeof values);
    assert_int_equal(world->changed, 0);
}

static void replies_to_an_unproven_address_are_rationed_by_size(void **state)
{
    static const uint8_t reply[1400] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xffinf3";
    struct world *world = *state;

    assert_passes(world, ALICE, UP, BYTES(QUERY));
    for (int i = 0; i < 1000; i++)
        fake_deliver(world->host, ALICE, DOWN, reply, sizeof reply);
    assert_int_equal(fake_drain(world->host, FAKE_DOWN), 16);
    for (int i = 0; i < 1000; i++)
        fake_deliver(world->host, ALICE, DOWN, reply, 100);
    assert_int_equal(fake_drain(world->host, FAKE_DOWN), 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(another_game_passes_without_state),
        auto_test(only_the_echoed_token_earns_a_full_life),
        auto_test(nothing_is_injected_before_the_handshake_ends),
        auto_test(a_tokenless_connection_is_labelled_and_untouched),
        auto_test(each_handshake_decides_afresh),
        auto_test(answers_to_other_dialects_change_no_open_connection),
        auto_test(a_tokenless_connection_follows_one_that_the_server_gave_up),
        auto_test(an_accept_on_which_servers_differ_reaches_none),
        auto_test(forged_datagrams_change_nothing),
        strict_test(strict_turns_away_what_would_evade_it),
        auto_test(a_partly_read_packet_passes_only_while_nothing_guards),
        auto_test(either_sides_close_ends_the_session),
        auto_test(a_stop_closes_both_sides_of_a_renumbered_connection),
        auto_test(a_kick_is_repeated_and_invites_no_reconnect),
        auto_test(a_banned_newcomer_hears_why_but_a_flood_does_not),
        auto_test(a_probe_tries_again_and_then_reports),
        auto_test(inputs_are_recorded_when_wanted),
        auto_test(replies_to_an_unproven_address_are_rationed_by_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
