#include "games/ddnet/settings.h"
#include "support/ddnet_fixture.h"

#include <stdlib.h>

#define IN_PORTAL "SV_TUNEPARAMS 1234 200 50"
#define OUTSIDE "SV_TUNEPARAMS 1000 200 50"

enum { SPECTATOR_INFO = 12, SNAP_ID = 5 * 2 + 1, SNAPSINGLE_ID = 7 * 2 + 1 };

static const struct order move = { ORDER_MOVE, .destination = "novice", .port = 8304 };

static struct pair *join_hub(struct world *world, int version)
{
    struct ddnet_settings *settings = world_settings(world);

    settings->portals = calloc(2, sizeof *settings->portals);
    assert_non_null(settings->portals);
    settings->portals[0] = (struct portal){ "brutal", 46, 1234 };
    settings->portals[1] = (struct portal){ "novice", 0, 1234 };
    settings->portal_count = 2;
    return world_join(world, ALICE, "alice", version);
}

/* Whether the portal's tuning, with whatever is queued before it, makes us ask for a move. */
static bool portal_works(struct pair *pair)
{
    size_t before = pair->world->host->command_count;

    pair_send(pair, DOWN, IN_PORTAL);
    pair_send(pair, DOWN, OUTSIDE);
    fake_advance(pair->world->host, NS_PER_S);
    return pair->world->host->command_count > before;
}

#define queue_ints(pair, ...)                                                                      \
    queue_message(pair, (const int32_t[]){ __VA_ARGS__ },                                          \
                  sizeof((const int32_t[]){ __VA_ARGS__ }) / sizeof(int32_t))

static void queue_message(struct pair *pair, const int32_t *values, size_t count)
{
    struct ddnet_body body;
    struct writer w = writer_of(body.bytes, sizeof body.bytes);

    for (size_t i = 0; i < count; i++)
        ddnet_write_int(&w, values[i]);
    body.len = w.len;
    ddnet_peer_queue(&pair->ends[DOWN], body, false);
}

static void a_portal_asks_once_for_each_entry(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_hub(world, 19010);
    const struct command *command = &world->host->commands[0];

    pair_send(alice, DOWN, OUTSIDE);
    pair_send(alice, DOWN, IN_PORTAL);
    pair_send(alice, DOWN, IN_PORTAL);
    assert_int_equal(world->host->command_count, 1);
    assert_int_equal(command->kind, COMMAND_MOVE);
    assert_int_equal(command->target.session_id, pair_session(alice)->view.id);
    assert_string_equal(command->destination, "novice");
    assert_string_equal(command->by, "portal");
    pair_send(alice, DOWN, OUTSIDE);
    assert_true(portal_works(alice));
    assert_int_equal(world->changed, 0);
}

static void a_redirect_survives_loss(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_hub(world, 17020);

    world->loss_percent = 100;
    assert_true(pair_order(alice, move));
    world_run(world, 1000);
    world->loss_percent = 0;
    world_run(world, 3000);
    assert_heard(alice, DOWN, "redirect@ddnet.org 8304\n");
    assert_contains(world->host->log, "redirecting player destination=novice port=8304 ");
    assert_int_equal(world->host->events[world->host->event_count - 1].kind, EVENT_REDIRECT);
}

static void a_redirected_player_whose_close_is_lost_leaves_no_ghost(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_hub(world, 19010);

    pair_order(alice, move);
    fake_advance(world->host, 6 * NS_PER_S);
    world_deliver(world);
    assert_heard(alice, UP, "CLOSE Moved to port 8304\n");
    assert_non_null(fake_ended(alice->world->host, alice->address));
}

static void an_old_client_is_told_where_to_connect(void **state)
{
    struct pair *alice = join_hub(*state, 17010);

    assert_true(pair_order(alice, move));
    assert_contains(pair_heard(alice, DOWN),
                    "SV_CHAT 0 -1 To play on novice, connect to port 8304");
    assert_int_equal(alice->ends[UP].taken, 2);
}

static void a_player_who_cannot_be_moved_is_told_why(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_hub(world, 19010);

    assert_true(portal_works(alice));
    pair_heard(alice, DOWN);
    pair_reply(alice, (struct command_result){ COMMAND_UNREACHABLE, { "at 10.0.0.7" } });
    assert_heard(alice, DOWN,
                 "SV_CHAT 0 -1 The server novice is not answering, so you stay here. "
                 "Try again later.\n");
    fake_stall(world->host);
    assert_false(portal_works(alice));
    assert_contains(pair_heard(alice, DOWN), "is busy");
}

static void an_input_can_say_that_the_player_only_looks(void **state)
{
    struct pair *alice = join_hub(*state, 19010);

    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("INPUT 1 2 40 0 0 0 0 0 0 33 0 0 0"), false);
    assert_false(portal_works(alice));
    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("INPUT 1 2 40 0 0 0 0 0 0 1 0 0 0"), false);
    assert_true(portal_works(alice));
}

static void a_request_to_spectate_holds_until_the_snapshots_deny_it(void **state)
{
    struct pair *alice = join_hub(*state, 18000);

    pair_send(alice, UP, "CL_SETTEAM -1");
    assert_false(portal_works(alice));
    pair_send(alice, UP, "CL_SETTEAM 0");
    pair_send(alice, UP, "CL_SAY 0 /specteam");
    assert_true(portal_works(alice));
    pair_send(alice, UP, "CL_SAY 0 /spec");
    assert_false(portal_works(alice));
    for (int i = 0; i < 50; i++)
        ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("SNAPEMPTY"), false);
    assert_true(portal_works(alice));
}

static void snapshots_show_a_spectator_who_never_asked(void **state)
{
    struct pair *alice = join_hub(*state, 18000);

    for (int i = 0; i < 50; i++)
        ddnet_peer_queue(&alice->ends[DOWN], ddnet_body_of("SNAPEMPTY"), false);
    pair_send(alice, DOWN, "SV_KILLMSG");
    /* In two parts: one item of a type that states its size, then the spectator's. */
    queue_ints(alice, SNAP_ID, 50, 2, 2, 0, 0, 7, 0, 2, 0, 40, 0, 1, 9);
    queue_ints(alice, SNAP_ID, 50, 2, 2, 1, 0, 5, SPECTATOR_INFO, 0, -1, 8, 8);
    assert_false(portal_works(alice));
    /* The server knows of the return before the client's input does. */
    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("INPUT 1 2 40 0 0 0 0 0 0 33 0 0 0"), false);
    queue_ints(alice, SNAPSINGLE_ID, 52, 2, 0, 6, 1, 0, 0, SPECTATOR_INFO << 16);
    assert_true(portal_works(alice));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(a_portal_asks_once_for_each_entry),
        auto_test(a_redirect_survives_loss),
        auto_test(a_redirected_player_whose_close_is_lost_leaves_no_ghost),
        auto_test(an_old_client_is_told_where_to_connect),
        auto_test(a_player_who_cannot_be_moved_is_told_why),
        auto_test(an_input_can_say_that_the_player_only_looks),
        auto_test(a_request_to_spectate_holds_until_the_snapshots_deny_it),
        auto_test(snapshots_show_a_spectator_who_never_asked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
