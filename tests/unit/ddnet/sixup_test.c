/* Where Teeworlds 0.7 differs from 0.6. */
#include "support/ddnet_fixture.h"

#include "games/ddnet/state.h"

#include <stdio.h>
#include <string.h>

static const uint8_t token_request[520] = "\4\0\0\xff\xff\xff\xff\5abcd";
static const uint8_t connect_request[520] = "\4\0\0" TOKEN "\1abcd";

static struct pair *join(struct world *world, const char *address, const char *name)
{
    struct pair *pair = world_connect_over(world, address, &ddnet_wire_07);

    pair_send(pair, UP, "INFO 0.7  1797");
    pair_send(pair, UP, "CL_STARTINFO %s clan -1 standard", name);
    pair_send(pair, UP, "ENTERGAME");
    pair_heard(pair, UP);
    return pair;
}

static struct ddnet_player *player_of(struct pair *pair)
{
    return pair_session(pair)->view.state;
}

static void log_in(struct pair *pair)
{
    pair_send(pair, DOWN, "RCON_AUTH_ON");
    pair_send(pair, DOWN, "RCON_LINE Admin authentication successful.");
}

static void only_the_servers_traffic_earns_a_full_life(void **state)
{
    struct world *world = *state;
    const struct protocol_session *session;

    assert_passes(world, ALICE, UP, token_request, sizeof token_request);
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\5" TOKEN));
    session = &fake_session(world->host, ALICE)->view;
    assert_int_equal(session->trust, TRUST_QUERY);
    assert_null(session->state);
    assert_passes(world, ALICE, UP, connect_request, sizeof connect_request);
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\2" TOKEN));
    assert_int_equal(session->trust, TRUST_HANDSHAKE);
    assert_in_range(session->timeout_ms, 1, 5000);
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\0"));
    assert_int_equal(session->trust, TRUST_PROVEN);
    assert_string_equal(describe_client(world, ALICE).protocol, "ddnet-0.7");
}

static void handshakes_that_go_no_further_do_not_fill_a_route(void **state)
{
    enum { PER_S = 80, SECONDS = 30, LIFE_S = 5 };
    struct world *world = *state;
    struct fake_host *host = world->host;

    for (unsigned i = 0; i < PER_S * SECONDS; i++) {
        char client[32];

        snprintf(client, sizeof client, "10.0.%u.%u:5000", i / 250, i % 250);
        assert_passes(world, client, UP, token_request, sizeof token_request);
        assert_passes(world, client, DOWN, BYTES("\4\0\0abcd\5" TOKEN));
        /* A server accepts a CONNECT whatever its token, so a forger gets this far. */
        if (i % 2) {
            assert_passes(world, client, UP, connect_request, sizeof connect_request);
            assert_passes(world, client, DOWN, BYTES("\4\0\0abcd\2" TOKEN));
        }
        fake_advance(host, NS_PER_S / PER_S);
        assert_in_range(host->shard->session_count, 1, PER_S * LIFE_S);
    }
    /* Nor do they keep a player out of a route that is too small for them. */
    host->shard->spec->max_sessions = (uint32_t)host->shard->session_count;
    join(world, ALICE, "alice");
    assert_string_equal(describe_client(world, ALICE).name, "alice");
}

static void a_named_route_takes_it_only_when_allowed(void **state)
{
    struct world *world = *state;

    assert_int_equal(fake_deliver(world->host, BOB, UP, connect_request, sizeof connect_request),
                     DROP_UNSUPPORTED);
    world_settings(world)->allow_sixup = true;
    join(world, ALICE, "alice");
    assert_string_equal(describe_client(world, ALICE).name, "alice");
}

static void an_unusual_connect_or_an_old_offer_is_no_way_round(void **state)
{
    struct world *world = *state;
    struct fake_host *host = world->host;

    world_add_rule(world, DDNET_CL_SAY, NULL, RULE_REPLACE, "b");
    assert_passes(world, ALICE, UP, BYTES("\x10\0\0\1TKEN\xff\xff\xff\xff"));
    assert_passes(world, ALICE, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    fake_deliver(host, ALICE, UP, connect_request, 12);
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\2" TOKEN));
    assert_passes(world, ALICE, DOWN, BYTES("\4\0\0abcd\0"));
    assert_int_not_equal(fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN)), DROP_NONE);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES("\0\0\1nope\x40\5\1\x30\1\x40x\0")),
                     DROP_BAD_TOKEN);
    assert_string_equal(describe_client(world, ALICE).protocol, "ddnet-0.7");
}

static void a_mute_covers_every_way_to_chat(void **state)
{
    struct world *world = *state;
    struct pair *alice;

    fake_mute(world->host, ALICE, &(struct sanction){ .reason = "spam" });
    alice = join(world, ALICE, "alice");
    assert_heard(alice, DOWN, "SV_CHAT 1 -1 -1 You are muted until further notice: spam\n");
    pair_send(alice, UP, "CL_SAY 1 -1 leak");
    pair_send(alice, UP, "CL_SAY 0 -1 leak");
    pair_send(alice, UP, "CL_SAY 3 0 /timeout leak");
    pair_send(alice, UP, "CL_COMMAND w bob leak");
    pair_send(alice, UP, "CL_COMMAND rank leak");
    pair_send(alice, UP, "CL_SKINCHANGE leak");
    pair_send(alice, UP, "CL_COMMAND mc;kill;w bob leak");
    pair_send(alice, UP, "CL_COMMAND rank ");
    pair_send(alice, UP, "CL_SAY 1 -1 /timeout code");
    pair_send(alice, UP, "CL_CALLVOTE kick 1 leak 0");
    assert_heard(alice, UP,
                 "CL_COMMAND mc;kill \nCL_COMMAND rank \nCL_SAY 1 -1 /timeout code\n"
                 "CL_CALLVOTE kick 1  0\n");
}

static void a_rule_for_cl_say_covers_whispers_and_commands(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");

    world_add_rule(*state, DDNET_CL_SAY, "darn", RULE_REPLACE, "oops");
    pair_send(alice, UP, "CL_SAY 3 2 /me darn");
    pair_send(alice, UP, "CL_COMMAND w bob darn it");
    pair_send(alice, UP, "CL_COMMAND timeout darn");
    assert_heard(alice, UP, "CL_SAY 3 2 oops\nCL_COMMAND w bob oops\nCL_COMMAND timeout darn\n");
    world_add_rule(*state, DDNET_CL_SAY, "/w ", RULE_DROP, NULL);
    pair_send(alice, UP, "CL_SAY 3 2 psst");
    pair_send(alice, UP, "CL_COMMAND w bob psst");
    pair_send(alice, UP, "CL_SAY 1 -1 aloud");
    assert_heard(alice, UP, "CL_SAY 1 -1 aloud\n");
}

static void a_mask_covers_whispers_and_commands(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");

    world_add_rule(*state, DDNET_CL_SAY, "darn", RULE_MASK, NULL);
    world_add_rule(*state, DDNET_CL_SAY, "/w psst", RULE_MASK, NULL);
    pair_send(alice, UP, "CL_SAY 3 2 /timeout darn");
    pair_send(alice, UP, "CL_SAY 3 2 psst you");
    pair_send(alice, UP, "CL_COMMAND w darn darn it");
    pair_send(alice, UP, "CL_COMMAND timeout darn");
    assert_heard(alice, UP,
                 "CL_SAY 3 2 /timeout ****\nCL_SAY 3 2 **** you\nCL_COMMAND w darn **** it\n"
                 "CL_COMMAND timeout darn\n");
}

static void a_forced_vote_needs_a_login(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");

    pair_send(alice, UP, "CL_CALLVOTE kick 1 a 1");
    pair_send(alice, UP, "CL_CALLVOTE kick 1 b 0");
    log_in(alice);
    pair_send(alice, UP, "CL_CALLVOTE kick 1 c 1");
    pair_send(alice, DOWN, "RCON_AUTH_OFF");
    pair_send(alice, UP, "CL_CALLVOTE kick 1 d 1");
    assert_heard(alice, UP, "CL_CALLVOTE kick 1 b 0\nCL_CALLVOTE kick 1 c 1\n");
}

static void staff_know_an_id_without_status(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, ALICE, "alice");
    struct pair *bob = join(world, BOB, "bob");

    pair_send(bob, DOWN, "SV_CLIENTINFO 4 1 0 bob clan -1");
    pair_send(alice, DOWN, "SV_CLIENTINFO 4 0 0 bob clan -1");
    pair_send(bob, UP, "CL_SAY 1 -1 /timeout code");
    log_in(alice);
    assert_contains(pair_heard(alice, DOWN), "RCON_CMD_ADD proxy_kick_id");
    pair_send(alice, UP, "RCON_CMD proxy_kick_id 4");
    assert_heard(alice, UP, "");
    assert_int_equal(world->host->command_count, 1);
    assert_contains(span_text(&world->host->commands[0].target.range).text, "192.0.2.2");
}

static void a_name_is_unique_across_dialects(void **state)
{
    struct pair *bob;

    world_join(*state, ALICE, "twin", 19010);
    bob = world_connect_over(*state, BOB, &ddnet_wire_07);
    pair_send(bob, UP, "CL_STARTINFO twin clan -1 standard");
    assert_heard(bob, UP, "CL_STARTINFO (1)twin clan -1 standard\n");
}

static void a_lost_name_is_enforced_with_a_kick(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");

    /* As if the table had granted another name than the one that the server shows. */
    pair_send(alice, DOWN, "SV_CLIENTINFO 0 1 0 other clan -1");
    assert_true(pair_order(alice, (struct order){ ORDER_RENAME }));
    assert_contains(pair_heard(alice, DOWN), "CLOSE You were kicked: another player has your name");
    assert_heard(alice, UP, "CLOSE Kicked\n");
}

static void a_long_notice_comes_in_lines_that_the_client_shows(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");
    char text[160];
    char expected[200];

    snprintf(text, sizeof text, "%0120d and so on", 0);
    snprintf(expected, sizeof expected, "SV_CHAT 1 -1 -1 %0120d and \nSV_CHAT 1 -1 -1 so on\n", 0);
    world_add_rule(*state, DDNET_CL_SAY, NULL, RULE_NOTICE, text);
    pair_send(alice, UP, "CL_SAY 1 -1 hi");
    assert_heard(alice, DOWN, expected);
}

static void a_chunk_may_fill_a_renumbered_datagram(void **state)
{
    struct pair *alice = join(*state, ALICE, "alice");

    world_add_rule(*state, DDNET_SV_CHAT, NULL, RULE_DROP, NULL);
    pair_send(alice, DOWN, "SV_CHAT 1 0 -1 gone");
    assert_true(player_of(alice)->streams[DOWN].shifted);
    for (int i = 0; i < 3; i++) {
        pair_send(alice, DOWN, "SV_MOTD %01384d", i);
        assert_int_equal(strlen(pair_heard(alice, DOWN)), strlen("SV_MOTD \n") + 1384);
    }
}

static void tuning_is_read_with_or_without_laser_damage(void **state)
{
    for (int count = 44; count <= 47; count++) {
        uint8_t body[DDNET_BODY_MAX];
        struct writer w = writer_of(body, sizeof body);
        int32_t values[DDNET_TUNINGS];
        struct ddnet_message message;

        ddnet_write_id(&w, &ddnet_wire_07, DDNET_SV_TUNEPARAMS);
        for (int i = 0; i < count; i++)
            ddnet_write_int(&w, i);
        message = ddnet_message_of(&ddnet_wire_07, body, w.len);
        ddnet_read_tuning(&message, values);
        assert_int_equal(values[29], 29);
        assert_int_equal(values[34], count % 2 ? 34 : 33);
    }
}

static void inputs_are_recorded(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, ALICE, "alice");

    world->host->shard->view.records_inputs = true;
    ddnet_peer_queue(&alice->ends[UP],
                     ddnet_body_in(alice->wire, "INPUT 100 103 40 1 -300 20 0 0 1 1 2 0 0 7"),
                     false);
    world_run(world, 20);
    assert_int_equal(world->host->input_count, 1);
    assert_int_equal(world->host->inputs[0].count, 10);
    assert_int_equal(world->host->inputs[0].values[1], -300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(only_the_servers_traffic_earns_a_full_life),
        auto_test(handshakes_that_go_no_further_do_not_fill_a_route),
        strict_test(a_named_route_takes_it_only_when_allowed),
        auto_test(an_unusual_connect_or_an_old_offer_is_no_way_round),
        auto_test(a_mute_covers_every_way_to_chat),
        auto_test(a_rule_for_cl_say_covers_whispers_and_commands),
        auto_test(a_mask_covers_whispers_and_commands),
        auto_test(a_forced_vote_needs_a_login),
        auto_test(staff_know_an_id_without_status),
        auto_test(a_name_is_unique_across_dialects),
        auto_test(a_lost_name_is_enforced_with_a_kick),
        auto_test(a_long_notice_comes_in_lines_that_the_client_shows),
        auto_test(a_chunk_may_fill_a_renumbered_datagram),
        auto_test(tuning_is_read_with_or_without_laser_damage),
        auto_test(inputs_are_recorded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
