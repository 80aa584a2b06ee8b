#include "base/random.h"
#include "games/ddnet/moderation/name_rule.h"
#include "moderation/names.h"
#include "moderation/names_sharing.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#define MINUTE (60 * NS_PER_S)

/* Two instances. Most tests use only the first. */
struct world {
    struct names *here;
    struct names *there;
    uint64_t now_ns;
    bool unconfirmed;
    char granted[GAME_NAME_MAX + 1];
};

static void wake(void *arg)
{
}

static int set_up(void **state)
{
    struct world *w = *state = calloc(1, sizeof *w);

    w->here = names_new(&ddnet_name_rule);
    w->there = names_new(&ddnet_name_rule);
    names_share(w->here, &(struct name_sharing){ .run = 1, .wake = wake });
    names_share(w->there, &(struct name_sharing){ .run = 2, .wake = wake });
    return 0;
}

static int tear_down(void **state)
{
    struct world *w = *state;

    names_free(w->here);
    names_free(w->there);
    free(w);
    return 0;
}

/* Every client has the same IP, as a player and their dummy do. */
static const char *claim_on(struct world *w, struct names *names, uint64_t session, uint16_t port,
                            const char *wanted)
{
    struct name_request request = { .session_id = session,
                                    .client = { ip_from_v4(0xc0000201), port },
                                    .wanted = wanted,
                                    .unconfirmed = w->unconfirmed };

    assert_true(names_claim(names, &request, w->now_ns, w->granted));
    return w->granted;
}

static const char *claim(struct world *w, uint16_t player, const char *wanted)
{
    return claim_on(w, w->here, player, player, wanted);
}

static void exchange(struct world *w)
{
    struct name_claim change;

    while (names_take_change(w->here, &change) || names_take_change(w->there, &change)) {
        assert_true(names_learn(w->here, &change, w->now_ns + 5 * MINUTE, w->now_ns));
        assert_true(names_learn(w->there, &change, w->now_ns + 5 * MINUTE, w->now_ns));
    }
}

static bool alike(const char *a, const char *b)
{
    struct look first = ddnet_name_rule.look(a);
    struct look second = ddnet_name_rule.look(b);

    return memcmp(&first, &second, sizeof first) == 0;
}

static void look_alikes_are_judged_as_ddnet_judges_them(void **state)
{
    size_t len;
    char *text = test_data_read("ddnet/name_pairs.txt", &len);
    char *rest = strchr(text, '\n') + 1;
    size_t pairs = 0;

    for (char *line; (line = strsep(&rest, "\n")) && *line; pairs++) {
        const char *a = strsep(&line, "\t");
        const char *b = strsep(&line, "\t");

        if (alike(a, b) != (strcmp(line, "same") == 0))
            fail_msg("\"%s\" and \"%s\" should be %s", a, b, line);
    }
    assert_int_equal(pairs, 24);
    assert_true(alike("\"", "''"));
    assert_true(alike("wolf", "\u0448olf"));
    assert_true(alike("\u3164", "\u1160") && !alike("a\u3164", "a"));
    assert_true(alike("\U0002fa1d", "\U0002a600"));
    free(text);
}

static void long_names_are_cut_before_and_after_numbering(void **state)
{
    assert_string_equal(claim(*state, 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), "ABCDEFGHIJKLMNO");
    assert_string_equal(claim(*state, 2, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), "(1)ABCDEFGHIJKL");
    assert_string_equal(claim(*state, 3, "ABCDEFGHIJKLMNO"), "(2)ABCDEFGHIJKL");
    assert_string_equal(claim(*state, 4, "x猫猫猫猫猫"), "x猫猫猫猫");
    assert_string_equal(claim(*state, 5, "x猫猫猫猫猫"), "(1)x猫猫猫");
    assert_string_equal(claim(*state, 6, "ABCDEFGHIJK MNO"), "ABCDEFGHIJK MNO");
    assert_string_equal(claim(*state, 7, "ABCDEFGHIJK MNO"), "(1)ABCDEFGHIJK");
}

static void blanks_go_and_forbidden_names_are_numbered(void **state)
{
    assert_string_equal(claim(*state, 1, " \t\u3000a\nb\u2800 "), "a b");
    assert_string_equal(claim(*state, 2, " "), "(1)");
    assert_string_equal(claim(*state, 3, "/x"), "(1)/x");
    assert_string_equal(claim(*state, 4,
                              "c\xff"
                              "d\xe2\x82"),
                        "cd");
}

static void number_skips_one_that_only_looks_taken(void **state)
{
    claim(*state, 1, "a");
    claim(*state, 2, "(l)a");
    assert_string_equal(claim(*state, 3, "\u0430"), "(2)\u0430");
}

static void repeated_request_gets_the_same_answer(void **state)
{
    struct world *w = *state;

    claim(w, 1, "alice");
    assert_string_equal(claim(w, 2, "alice"), "(1)alice");
    names_release(w->here, 1, 0);
    assert_string_equal(claim(w, 2, "alice"), "(1)alice");
    assert_string_equal(claim(w, 3, "alice"), "alice");
    assert_int_equal(names_count(w->here), 2);
}

static void player_may_rename_to_a_look_alike_of_their_own(void **state)
{
    claim(*state, 1, "bill");
    assert_string_equal(claim(*state, 1, "b1ll"), "b1ll");
    assert_string_equal(claim(*state, 2, "bill"), "(1)bill");
}

static void old_name_is_held_until_the_server_confirms_the_new(void **state)
{
    struct world *w = *state;

    claim(w, 1, "first");
    w->unconfirmed = true;
    claim(w, 1, "second");
    claim(w, 1, "third");
    w->unconfirmed = false;
    assert_string_equal(claim(w, 2, "first"), "(1)first");
    assert_string_equal(claim(w, 1, "third"), "third");
    assert_string_equal(claim(w, 3, "first"), "first");
}

static void name_stays_taken_while_either_session_of_a_player_lasts(void **state)
{
    struct world *w = *state;

    claim(w, 1, "alice");
    assert_string_equal(claim_on(w, w->here, 10, 1, "alice"), "alice");
    names_release(w->here, 1, 0);
    assert_string_equal(claim(w, 2, "alice"), "(1)alice");
    names_release(w->here, 10, 0);
    assert_string_equal(claim(w, 3, "alice"), "alice");
}

static void returning_player_keeps_their_number_for_a_while(void **state)
{
    struct world *w = *state;

    claim(w, 1, "alice");
    claim(w, 2, "alice");
    w->now_ns = 60 * MINUTE;
    names_release(w->here, 1, w->now_ns);
    names_release(w->here, 2, w->now_ns);
    w->now_ns += MINUTE;
    assert_string_equal(claim_on(w, w->here, 20, 2, "alice"), "(1)alice");
    names_release(w->here, 20, w->now_ns);
    w->now_ns += 2 * MINUTE;
    assert_string_equal(claim_on(w, w->here, 21, 2, "alice"), "alice");
}

static void player_keeps_their_number_on_another_instance(void **state)
{
    struct world *w = *state;
    uint64_t lost;

    claim(w, 1, "alice");
    claim(w, 2, "alice");
    names_release(w->here, 1, 0);
    exchange(w);
    assert_string_equal(claim_on(w, w->there, 2, 2, "alice"), "(1)alice");
    exchange(w);
    assert_false(names_take_lost(w->here, &lost) || names_take_lost(w->there, &lost));
}

static void later_of_two_grants_gives_way(void **state)
{
    struct world *w = *state;
    uint64_t lost;

    claim_on(w, w->there, 7, 7, "alice");
    w->now_ns += NS_PER_MS;
    assert_string_equal(claim(w, 1, "a1ice"), "a1ice");
    exchange(w);
    assert_false(names_take_lost(w->there, &lost));
    assert_true(names_take_lost(w->here, &lost));
    assert_int_equal(lost, 1);
    assert_string_equal(claim(w, 1, "a1ice"), "(1)a1ice");
}

static void silent_instance_loses_its_names(void **state)
{
    struct world *w = *state;

    claim_on(w, w->there, 7, 7, "alice");
    exchange(w);
    names_expire(w->here, 5 * MINUTE - 1);
    assert_string_equal(claim(w, 1, "alice"), "(1)alice");
    names_expire(w->here, 5 * MINUTE);
    assert_string_equal(claim(w, 2, "alice"), "alice");
}

static void own_entry_that_someone_removed_is_announced_again(void **state)
{
    struct world *w = *state;
    struct name_claim change;

    claim(w, 1, "alice");
    assert_true(names_take_change(w->here, &change));
    change.held = false;
    assert_true(names_learn(w->here, &change, 0, 0));
    assert_true(names_take_change(w->here, &change));
    assert_true(change.held);
}

enum { PLAYERS = 12 };

static void assert_acceptable(char held[PLAYERS][GAME_NAME_MAX + 1])
{
    for (size_t a = 0; a < PLAYERS; a++) {
        char trimmed[GAME_NAME_MAX + 1];

        ddnet_name_rule.trim(trimmed, held[a]);
        assert_string_equal(trimmed, held[a]);
        for (size_t b = 0; held[a][0] && b < a; b++)
            assert_false(held[b][0] && alike(held[a], held[b]));
    }
}

static void two_instances_always_settle_on_distinct_names(void **state)
{
    static const char *const wishes[] = { "l", "1", "(1)l", "(I)i", "", "ABCDEFGHIJK MNOP" };
    char held[PLAYERS][GAME_NAME_MAX + 1] = { 0 };
    const char *wanted[PLAYERS] = { 0 };
    struct world *w = *state;
    struct names *sides[] = { w->here, w->there };
    uint64_t seed = 1;

    for (int step = 0; step < 2000; step++) {
        uint64_t p = random_next(&seed) % PLAYERS;

        w->now_ns += random_next(&seed) % 2 * NS_PER_MS;
        wanted[p] = wishes[random_next(&seed) % ARRAY_LEN(wishes)];
        claim_on(w, sides[p % 2], p, (uint16_t)p, wanted[p]);
        memcpy(held[p], w->granted, sizeof held[p]);
        if (random_next(&seed) % 4 == 0) {
            names_release(sides[p % 2], p, w->now_ns);
            held[p][0] = 0;
        }
        if (step % 5)
            continue;
        for (exchange(w); names_take_lost(w->here, &p) || names_take_lost(w->there, &p);
             exchange(w))
            memcpy(held[p], claim_on(w, sides[p % 2], p, (uint16_t)p, wanted[p]), sizeof held[p]);
        assert_acceptable(held);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(look_alikes_are_judged_as_ddnet_judges_them),
        TEST(long_names_are_cut_before_and_after_numbering),
        TEST(blanks_go_and_forbidden_names_are_numbered),
        TEST(number_skips_one_that_only_looks_taken),
        TEST(repeated_request_gets_the_same_answer),
        TEST(player_may_rename_to_a_look_alike_of_their_own),
        TEST(old_name_is_held_until_the_server_confirms_the_new),
        TEST(name_stays_taken_while_either_session_of_a_player_lasts),
        TEST(returning_player_keeps_their_number_for_a_while),
        TEST(player_keeps_their_number_on_another_instance),
        TEST(later_of_two_grants_gives_way),
        TEST(silent_instance_loses_its_names),
        TEST(own_entry_that_someone_removed_is_announced_again),
        TEST(two_instances_always_settle_on_distinct_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
