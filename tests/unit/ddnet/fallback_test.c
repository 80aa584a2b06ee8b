/* What becomes of players whose server dies, and the room at a destination. */
#include "support/ddnet_fixture.h"

#include "base/text.h"
#include "engine/probing.h"

#define PROBE_ANSWER(counts)                                                                       \
    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xffiext1\0v\0name\0map\0"                                \
    "0\0"                                                                                          \
    "0\0type\0"                                                                                    \
    "0\0" counts "\0" counts "\0\0"

static const struct order move = { ORDER_MOVE, .destination = "lobby", .port = 8304,
                                   .evacuates = true };

/* Only one end goes on sending. */
static void run_alone(struct pair *pair, enum direction talking, unsigned ms)
{
    struct fake_host *host = pair->world->host;

    for (unsigned elapsed = 0; elapsed < ms; elapsed += 100) {
        ddnet_peer_flush(&pair->ends[talking], host->now_ns);
        world_deliver(pair->world);
        fake_advance(host, 100 * NS_PER_MS);
    }
}

static struct pair *join(struct world *world, const char *fallback, int version)
{
    text_copy(world_settings(world)->fallback, ROUTE_NAME_MAX + 1, fallback);
    /* A route without a server is not reviewed. */
    world->host->shard->backend->addr = fake_addr("10.0.0.2:8310");
    return world_join(world, ALICE, "alice", version);
}

static void close_port(struct world *world)
{
    probing_refused(world->host->shard->backend);
}

static void assert_closed_with(struct world *world, const char *reason)
{
    const struct fake_datagram *datagram = fake_take(world->host, FAKE_DOWN);

    assert_non_null(datagram);
    assert_string_equal((const char *)datagram->data + 4, reason);
    assert_non_null(fake_ended(world->host, ALICE));
}

static void without_a_fallback_the_player_waits_and_is_then_closed(void **state)
{
    struct world *world = *state;

    run_alone(join(world, "", 19010), UP, 29900);
    assert_null(fake_ended(world->host, ALICE));
    fake_advance(world->host, 1100 * NS_PER_MS);
    assert_closed_with(world, "The server is down");
}

static void the_server_timeout_holds_back_the_fallback_and_starts_anew(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 19010);

    world->host->shard->spec->server_timeout_ns = 45 * NS_PER_S;
    run_alone(alice, UP, 44000);
    world_run(world, 100);
    run_alone(alice, UP, 44900);
    assert_int_equal(world->host->command_count, 0);
    run_alone(alice, UP, 1100);
    assert_int_equal(world->host->command_count, 1);
}

static void the_server_timeout_can_shorten_the_wait(void **state)
{
    struct world *world = *state;

    world->host->shard->spec->server_timeout_ns = 5 * NS_PER_S;
    run_alone(join(world, "", 19010), UP, 4900);
    assert_null(fake_ended(world->host, ALICE));
    fake_advance(world->host, 1100 * NS_PER_MS);
    assert_closed_with(world, "The server is down");
}

static void nobody_waits_for_a_closed_port(void **state)
{
    struct world *world = *state;

    world->host->shard->spec->server_timeout_ns = 45 * NS_PER_S;
    run_alone(join(world, "", 19010), UP, 100);
    close_port(world);
    fake_advance(world->host, 1400 * NS_PER_MS);
    assert_closed_with(world, "The server is down");
}

static void a_server_that_answers_again_keeps_those_not_yet_moved(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 16040);

    run_alone(alice, UP, 3600);
    assert_int_equal(world->host->command_count, 1);
    world_run(world, 100);
    assert_false(pair_order(alice, move));
    pair_reply(alice, (struct command_result){ COMMAND_UNSUPPORTED });
    world_run(world, 1000);
    assert_heard(alice, DOWN, "");
    assert_null(fake_ended(world->host, ALICE));
    run_alone(alice, UP, 3600);
    assert_int_equal(world->host->command_count, 2);
}

static void an_outage_of_the_fallback_too_is_waited_out(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 19010);

    run_alone(alice, UP, 5000);
    pair_reply(alice, (struct command_result){ COMMAND_UNREACHABLE });
    run_alone(alice, UP, 24900);
    assert_int_equal(world->host->command_count, 1);
    assert_null(fake_ended(world->host, ALICE));
    fake_advance(world->host, 1100 * NS_PER_MS);
    assert_closed_with(world, "The server is down, and its fallback is not answering");
}

static void with_one_the_player_is_told_and_sent_there(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 19010);

    run_alone(alice, UP, 5000);
    assert_int_equal(world->host->command_count, 1);
    assert_string_equal(world->host->commands[0].destination, "lobby");
    assert_true(pair_order(alice, move));
    assert_heard(alice, DOWN,
                 "SV_CHAT 0 -1 The server is down, so you are sent to lobby.\n"
                 "redirect@ddnet.org 8304\n");
    close_port(world);
    run_alone(alice, UP, 4000);
    assert_non_null(fake_ended(world->host, ALICE));
}

static void an_old_client_is_closed_with_the_port(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 16040);
    struct order order = move;

    run_alone(alice, UP, 4000);
    order.reason = "";
    fake_order(world->host, pair_session(alice), &order);
    assert_closed_with(world, "The server is down. Connect to port 8304 to play on.");
}

static void a_fallback_that_is_full_closes_the_player(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 19010);

    run_alone(alice, UP, 4000);
    pair_reply(alice, (struct command_result){ COMMAND_UNSUPPORTED, .obstacle = OBSTACLE_FULL });
    close_port(world);
    fake_advance(world->host, NS_PER_S);
    assert_closed_with(world, "The server is down, and its fallback has no room");
}

static void a_pause_loses_nobody_and_play_draws_no_probes(void **state)
{
    struct world *world = *state;

    run_alone(join(world, "lobby", 19010), UP, 3000);
    fake_drain(world->host, FAKE_ASKED);
    world_run(world, 10000);
    assert_null(fake_ended(world->host, ALICE));
    assert_int_equal(world->host->command_count, 0);
    assert_int_equal(fake_drain(world->host, FAKE_ASKED), 0);
}

static void a_move_to_a_paused_server_does_not_hasten_its_end(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    world->host->shard->spec->server_timeout_ns = 3500 * NS_PER_MS;
    run_alone(alice, UP, 100);
    route_probe(world->host->route);
    run_alone(alice, UP, 3300);
    assert_int_equal(world->host->shard->backend->health, HEALTH_UP);
    run_alone(alice, UP, 200);
    assert_non_null(fake_ended(world->host, ALICE));
}

static void a_route_that_is_gone_for_a_moment_loses_nobody(void **state)
{
    struct world *world = *state;
    struct pair *alice = join(world, "lobby", 19010);

    run_alone(alice, UP, 100);
    probing_cut_off(world->host->shard->backend);
    run_alone(alice, UP, 2500);
    assert_int_equal(world->host->command_count, 0);
    run_alone(alice, UP, 1500);
    assert_int_equal(world->host->command_count, 1);
}

static void a_player_whose_own_line_fails_is_not_closed(void **state)
{
    struct world *world = *state;

    run_alone(join(world, "lobby", 19010), DOWN, 5000);
    fake_advance(world->host, 20 * NS_PER_S);
    assert_int_equal(fake_drain(world->host, FAKE_UP), 0);
    assert_int_equal(world->host->command_count, 0);
    assert_null(fake_ended(world->host, ALICE));
}

static void the_watch_ends_with_the_last_player(void **state)
{
    struct world *world = *state;

    fake_close(world->host, pair_session(world_join(world, ALICE, "alice", 19010)));
    fake_drain(world->host, FAKE_ASKED);
    fake_advance(world->host, 20 * NS_PER_S);
    assert_int_equal(fake_drain(world->host, FAKE_ASKED), 0);
}

static void no_more_are_sent_than_the_server_has_room_for(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct ip client = fake_addr(ALICE).ip;

    fake_answer(host, BYTES(PROBE_ANSWER("62\0"
                                         "64")));
    assert_int_equal(route_expect(host->route, &client), OBSTACLE_NONE);
    assert_int_equal(route_expect(host->route, &client), OBSTACLE_NONE);
    assert_int_equal(route_expect(host->route, &client), OBSTACLE_FULL);
    fake_advance(host, NS_PER_S);
    assert_int_equal(route_expect(host->route, &client), OBSTACLE_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(without_a_fallback_the_player_waits_and_is_then_closed),
        auto_test(the_server_timeout_holds_back_the_fallback_and_starts_anew),
        auto_test(the_server_timeout_can_shorten_the_wait),
        auto_test(nobody_waits_for_a_closed_port),
        auto_test(a_server_that_answers_again_keeps_those_not_yet_moved),
        auto_test(an_outage_of_the_fallback_too_is_waited_out),
        strict_test(with_one_the_player_is_told_and_sent_there),
        auto_test(an_old_client_is_closed_with_the_port),
        auto_test(a_fallback_that_is_full_closes_the_player),
        auto_test(a_pause_loses_nobody_and_play_draws_no_probes),
        strict_test(a_move_to_a_paused_server_does_not_hasten_its_end),
        auto_test(a_route_that_is_gone_for_a_moment_loses_nobody),
        auto_test(a_player_whose_own_line_fails_is_not_closed),
        auto_test(the_watch_ends_with_the_last_player),
        auto_test(no_more_are_sent_than_the_server_has_room_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
