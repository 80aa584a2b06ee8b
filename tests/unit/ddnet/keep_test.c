/* What a player keeps through an upgrade and through a crash. */
#include "support/ddnet_fixture.h"

#include "engine/call.h"
#include "support/ddnet_chatter.h"

#include <stdlib.h>
#include <string.h>

#define REST " clan -1 default 1 2 3"
#define RECONNECT "CLOSE The proxy has restarted. Your place is reserved: connect again\n"

typedef void way_back(struct fake_host *host);

static way_back *const ways_back[] = { fake_upgrade, fake_crash };

static void log_in(struct pair *pair, const char *login)
{
    pair_send(pair, UP, "RCON_AUTH %s secret", login);
    pair_send(pair, DOWN, "RCON_AUTH_STATUS 1 1");
    pair_send(pair, DOWN, "RCON_LINE Moderator authentication successful. Access granted.");
    pair_heard(pair, UP);
    pair_heard(pair, DOWN);
}

static void a_login_stays_and_so_does_a_logout(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    log_in(alice, "anna");
    for (size_t i = 0; i < ARRAY_LEN(ways_back); i++) {
        ways_back[i](world->host);
        world_run(world, 20);
        pair_send(alice, UP, "RCON_CMD proxy_status");
        assert_int_equal(world->host->command_count, i + 1);
        assert_int_equal(world->host->commands[i].level, LEVEL_MODERATOR);
        assert_string_equal(world->host->commands[i].login, "anna");
    }
    pair_send(alice, DOWN, "RCON_AUTH_STATUS 0 0");
    fake_crash(world->host);
    world_run(world, 20);
    pair_send(alice, UP, "RCON_CMD proxy_status");
    assert_heard(alice, UP, "RCON_CMD proxy_status\n");
}

static void a_login_waits_for_a_sign_of_the_server_after_a_crash(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    log_in(alice, "anna");
    fake_crash(world->host);
    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("RCON_CMD proxy_status"), true);
    ddnet_peer_flush(&alice->ends[UP], world->host->now_ns);
    world_deliver(world);
    assert_int_equal(world->host->command_count, 0);
}

static void a_numbered_name_stays_the_players(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "tee", 19010);
    struct pair *bob = world_join(world, BOB, "tee", 19010);
    struct pair *carol;

    pair_order(alice, (struct order){ ORDER_KICK });
    fake_close(world->host, pair_session(alice));
    alice->ends[UP].is_deaf = alice->ends[DOWN].is_deaf = true;
    for (size_t i = 0; i < ARRAY_LEN(ways_back); i++) {
        ways_back[i](world->host);
        assert_string_equal(describe_client(world, BOB).name, "(1)tee");
        pair_send(bob, UP, "CL_CHANGEINFO tee" REST);
        assert_heard(bob, UP, "CL_CHANGEINFO (1)tee" REST "\n");
    }
    carol = world_connect(world, CAROL);
    pair_send(carol, UP, "CL_STARTINFO (1)tee" REST);
    assert_heard(carol, UP, "CL_STARTINFO (1)(1)tee" REST "\n");
}

static void a_mute_holds_even_if_a_crash_has_lost_its_table(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);
    struct sanction mute = { .until_ms = fake_unix_ms(world->host) + 20 * MS_PER_S };

    fake_mute(world->host, ALICE, &mute);
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    world_run(world, 100);
    pair_heard(alice, DOWN);
    fake_mute(world->host, ALICE, NULL);
    fake_crash(world->host);
    fake_upgrade(world->host);
    fake_crash(world->host);
    world_run(world, 100);
    assert_heard(alice, DOWN, "");
    pair_send(alice, UP, "CL_SAY 0 one");
    pair_send(alice, UP, "CL_SAY 0 two");
    assert_contains(pair_heard(alice, DOWN), "You are muted for 20 seconds.");
    world_run(world, 20000);
    pair_send(alice, UP, "CL_SAY 0 three");
    assert_heard(alice, UP, "CL_SAY 0 three\n");
}

static void a_muted_client_cannot_swap_a_chunk_that_a_crash_has_lost(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);
    struct ddnet_peer *client = &alice->ends[UP];

    fake_mute(world->host, ALICE, &(struct sanction){ 0 });
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    world_run(world, 100);
    alice->ends[DOWN].is_deaf = true;
    pair_send(alice, UP, "CL_SAY 0 /pause");
    fake_crash(world->host);
    client->unacked[client->sequence % DDNET_PEER_WINDOW] = ddnet_body_of("CL_SAY 0 leak");
    alice->ends[DOWN].is_deaf = false;
    world_run(world, 3000);
    assert_int_equal(client->acked, client->sequence);
    assert_heard(alice, UP, "");
}

static void an_upgrade_keeps_a_rules_rate(void **state)
{
    struct world *world = *state;
    struct rule *rule = world_add_rule(world, DDNET_CL_SAY, NULL, RULE_DROP, NULL);
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    rule->over_count = 2;
    rule->over_ns = 10 * NS_PER_S;
    for (int line = 1; line <= 3; line++) {
        pair_send(alice, UP, "CL_SAY 0 %d", line);
        fake_upgrade(world->host);
    }
    assert_heard(alice, UP, "CL_SAY 0 1\nCL_SAY 0 2\n");
}

static void an_upgrade_keeps_a_redirect_on_its_way(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    world->loss_percent = 100;
    pair_order(alice, (struct order){ ORDER_MOVE, .destination = "novice", .port = 8304 });
    fake_upgrade(world->host);
    world->loss_percent = 0;
    fake_advance(world->host, 6 * NS_PER_S);
    world_deliver(world);
    assert_contains(pair_heard(alice, DOWN), "redirect@ddnet.org 8304\n");
    assert_heard(alice, UP, "CLOSE Moved to port 8304\n");
}

static void a_kick_is_repeated_after_an_upgrade(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    world->loss_percent = 100;
    pair_order(alice, (struct order){ ORDER_KICK, "bye" });
    fake_upgrade(world->host);
    world->loss_percent = 0;
    world_run(world, 20);
    assert_heard(alice, DOWN, "CLOSE You were kicked: bye\n");
}

/* The proxy crashes while a notice is on its way, and its first CLOSE is lost. */
static struct pair *cut_off(struct world *world, const struct ddnet_wire *wire)
{
    struct chatter chatter = { world_connect_over(world, ALICE, wire) };

    chatter_add_rules(world);
    chatter.pair->ends[UP].is_deaf = true;
    chatter_say(&chatter, UP, CHATTER_NOTICED, 0);
    world_run(world, 20);
    assert_true(chatter_verify(&chatter, false));
    fake_crash(world->host);
    world_deliver(world);
    chatter.pair->ends[UP].is_deaf = false;
    pair_send(chatter.pair, UP, "RCON_CMD unheard");
    assert_contains(pair_heard(chatter.pair, DOWN), RECONNECT);
    assert_heard(chatter.pair, UP, "");
    return chatter.pair;
}

static void a_client_that_is_cut_off_rejoins_from_the_same_source(void **state)
{
    struct world *world = *state;
    struct pair *alice = cut_off(world, &ddnet_wire_06);
    uint64_t id = pair_session(alice)->view.id;

    fake_upgrade(world->host);
    world_run(world, 5000);
    assert_heard(alice, UP, "");
    pair_rejoin(alice);
    pair_send(alice, UP, "CL_SAY 0 back");
    assert_heard(alice, UP, "CL_SAY 0 back\n");
    assert_int_equal(pair_session(alice)->view.id, id);
}

static void over_sixup_it_gets_a_new_session(void **state)
{
    struct world *world = *state;
    struct pair *alice = cut_off(world, &ddnet_wire_07);

    assert_string_equal(fake_ended(world->host, ALICE), "told to connect again");
    pair_rejoin(alice);
    pair_send(alice, UP, "CL_SAY 1 -1 back");
    assert_heard(alice, UP, "CL_SAY 1 -1 back\n");
}

static void a_translated_token_stays(void **state)
{
    struct world *world = *state;
    struct pair *alice;

    world_settings(world)->cookies = DDNET_COOKIES_ALWAYS;
    fake_reload(world->host, NULL);
    alice = world_connect(world, ALICE);
    assert_int_not_equal(alice->ends[UP].sends_token, DDNET_PEER_TOKEN);
    for (size_t i = 0; i < ARRAY_LEN(ways_back); i++) {
        ways_back[i](world->host);
        pair_send(alice, UP, "CL_SAY 0 up");
        pair_send(alice, DOWN, "SV_CHAT 0 3 down");
        assert_heard(alice, UP, "CL_SAY 0 up\n");
        assert_heard(alice, DOWN, "SV_CHAT 0 3 down\n");
    }
}

static void play_alone_does_not_touch_the_record(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);
    static const char input[] = "\0\1\1\0\1\x21" TOKEN;
    struct call call = call_for_session(pair_session(alice));

    world->host->shard->protocol->datagram(&call.ctx, UP, BYTES(input));
    assert_false(call.ctx.session->resume_state_changed);
    world->host->shard->protocol->datagram(&call.ctx, UP, BYTES("\0\1\1\x40\1\5\x1d" TOKEN));
    assert_true(call.ctx.session->resume_state_changed);
    call_finish(&call);
}

static void the_longest_player_fits_the_record(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    struct chatter chatter = { alice };

    chatter_add_rules(world);
    pair_send(alice, UP, "CL_STARTINFO %015d %0900d", 1, 2);
    pair_send(alice, UP, "RCON_AUTH %063d secret", 3);
    pair_send(alice, DOWN, "RCON_AUTH_STATUS 1 1");
    pair_send(alice, DOWN, "RCON_LINE Successfully authenticated as %063d.", 4);
    fake_mute(world->host, ALICE, &(struct sanction){ 0 });
    pair_order(alice, (struct order){ ORDER_CHECK_MUTE });
    world_run(world, 100);
    alice->ends[UP].is_deaf = alice->ends[DOWN].is_deaf = true;
    for (int i = 0; i < 250; i++) {
        ddnet_peer_queue(&alice->ends[UP], ddnet_body_of(i ? "CL_CHANGEINFO x" : "READY"), true);
        chatter_say(&chatter, DOWN, i ? CHATTER_DROPPED : CHATTER_PLAIN, 0);
    }
    world_run(world, 20);
    assert_true(chatter_crash(&chatter));
    assert_string_equal(describe_client(world, ALICE).name, "000000000000001");
    free(chatter.expected[DOWN]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(a_login_stays_and_so_does_a_logout),
        auto_test(a_login_waits_for_a_sign_of_the_server_after_a_crash),
        auto_test(a_numbered_name_stays_the_players),
        auto_test(a_mute_holds_even_if_a_crash_has_lost_its_table),
        auto_test(a_muted_client_cannot_swap_a_chunk_that_a_crash_has_lost),
        auto_test(an_upgrade_keeps_a_rules_rate),
        auto_test(an_upgrade_keeps_a_redirect_on_its_way),
        auto_test(a_kick_is_repeated_after_an_upgrade),
        strict_test(a_client_that_is_cut_off_rejoins_from_the_same_source),
        auto_test(over_sixup_it_gets_a_new_session),
        strict_test(a_translated_token_stays),
        auto_test(play_alone_does_not_touch_the_record),
        auto_test(the_longest_player_fits_the_record),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
