#include "games/ddnet/moderation/name_rule.h"
#include "moderation/names_sharing.h"
#include "support/ddnet_fixture.h"

#define REST " clan -1 default 1 2 3"

static struct pair *start_as(struct world *world, const char *client, const char *name)
{
    struct pair *pair = world_connect(world, client);

    pair_send(pair, UP, "CL_STARTINFO %s" REST, name);
    return pair;
}

static void a_second_player_gets_a_number_and_keeps_it(void **state)
{
    struct pair *alice = start_as(*state, ALICE, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    struct pair *bob = start_as(*state, BOB, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    assert_heard(alice, UP, "CL_STARTINFO ABCDEFGHIJKLMNO" REST "\n");
    assert_heard(bob, UP, "CL_STARTINFO (1)ABCDEFGHIJKL" REST "\n");
    assert_string_equal(describe_client(*state, BOB).name, "(1)ABCDEFGHIJKL");
    pair_order(alice, (struct order){ ORDER_KICK });
    pair_send(bob, UP, "CL_CHANGEINFO ABCDEFGHIJKLMNOPQRSTUVWXYZ" REST);
    assert_heard(bob, UP, "CL_CHANGEINFO (1)ABCDEFGHIJKL" REST "\n");
    pair_rejoin(bob);
    pair_send(bob, UP, "CL_STARTINFO ABCDEFGHIJKLMNOPQRSTUVWXYZ" REST);
    assert_heard(bob, UP, "CL_STARTINFO (1)ABCDEFGHIJKL" REST "\n");
}

static void a_free_name_changes_no_byte(void **state)
{
    struct world *world = *state;

    start_as(world, ALICE, "alice");
    world_settings(world)->unique_names = false;
    start_as(world, BOB, "alice");
    assert_int_equal(world->changed, 0);
    assert_string_equal(describe_client(world, BOB).name, "alice");
}

static void the_old_name_is_held_until_the_server_confirms_the_new(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);
    struct pair *bob;
    struct pair *carol;

    pair_send(alice, UP, "CL_CHANGEINFO eve" REST);
    pair_send(alice, DOWN, "SV_CHAT 0 3 'alice' changed name to 'eve'");
    bob = start_as(*state, BOB, "alice");
    assert_heard(bob, UP, "CL_STARTINFO (1)alice" REST "\n");
    pair_send(alice, DOWN, "SV_CHAT 0 -1 'alice' changed name to 'eve'");
    carol = start_as(*state, CAROL, "alice");
    assert_heard(carol, UP, "CL_STARTINFO alice" REST "\n");
}

static void the_name_that_the_server_took_is_held_whichever_it_was(void **state)
{
    struct pair *alice = start_as(*state, ALICE, "a");
    struct pair *bob;

    pair_send(alice, UP, "CL_STARTINFO other" REST);
    assert_heard(alice, UP, "CL_STARTINFO a" REST "\nCL_STARTINFO a" REST "\n");
    pair_send(alice, UP, "CL_CHANGEINFO b" REST);
    pair_send(alice, UP, "CL_CHANGEINFO c" REST);
    pair_send(alice, DOWN, "SV_CHAT 0 -1 'a' changed name to 'b'");
    bob = start_as(*state, BOB, "b");
    pair_send(bob, UP, "CL_CHANGEINFO c" REST);
    pair_send(bob, UP, "CL_CHANGEINFO a" REST);
    assert_heard(bob, UP,
                 "CL_STARTINFO (1)b" REST "\nCL_CHANGEINFO (1)c" REST "\nCL_CHANGEINFO a" REST
                 "\n");
}

static void ignore_wake(void *arg)
{
}

static void a_name_lost_to_another_instance_is_changed_until_it_takes(void **state)
{
    struct world *world = *state;
    struct fake_host *host = world->host;
    struct name_claim earlier = { ddnet_name_rule.look("alice"), 2, true, "alice", "alice" };
    struct pair *alice;

    names_share(host->names, &(struct name_sharing){ .run = 1, .wake = ignore_wake });
    alice = world_join(world, ALICE, "alice", 19010);
    assert_true(names_learn(host->names, &earlier, NEVER - 1, host->now_ns));
    assert_true(pair_order(alice, (struct order){ ORDER_RENAME }));
    assert_heard(alice, UP, "CL_CHANGEINFO (1)alice clan -1 default 0 0 0\n");
    world_run(world, 2100);
    assert_heard(alice, UP, "CL_CHANGEINFO (1)alice clan -1 default 0 0 0\n");
    pair_send(alice, DOWN, "SV_CHAT 0 -1 'alice' changed name to '(1)alice'");
    world_run(world, 5000);
    assert_heard(alice, UP, "");
}

static void a_name_out_of_turn_is_withheld_only_if_it_has_to_change(void **state)
{
    struct world *world = *state;

    start_as(world, ALICE, "a");
    world_connect(world, BOB);
    assert_passes(world, BOB, UP,
                  BYTES("\0\0\1\x40\3\2\x28"
                        "b\0" TOKEN));
    fake_deliver(world->host, BOB, UP,
                 BYTES("\0\0\1\x40\3\2\x28"
                       "a\0" TOKEN));
    assert_left(world, FAKE_UP, BYTES("\x10\0\0\0" TOKEN));
    fake_deliver(world->host, BOB, UP, BYTES("\0\0\1\x40\4\2\x28 b\0" TOKEN));
    assert_left(world, FAKE_UP, BYTES("\x10\0\0\0" TOKEN));
    assert_heard(start_as(world, CAROL, "b"), UP, "CL_STARTINFO b" REST "\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(a_second_player_gets_a_number_and_keeps_it),
        auto_test(a_free_name_changes_no_byte),
        auto_test(the_old_name_is_held_until_the_server_confirms_the_new),
        auto_test(the_name_that_the_server_took_is_held_whichever_it_was),
        auto_test(a_name_lost_to_another_instance_is_changed_until_it_takes),
        auto_test(a_name_out_of_turn_is_withheld_only_if_it_has_to_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
