#include "support/test.h"

#include "base/random.h"
#include "config/defaults.h"
#include "games/game.h"
#include "support/ddnet_chatter.h"

#include <stdlib.h>

enum { LINES = 2000, SEEDS = 6 };

static struct chatter chatter_on_a_bad_network(const struct ddnet_wire *wire, uint64_t seed,
                                               bool with_rules)
{
    struct world *world = world_new(route_spec_new(&auto_game));
    struct chatter chatter = { world_connect_over(world, "192.0.2.1:5000", wire) };

    if (with_rules)
        chatter_add_rules(world);
    world->random = seed;
    world->loss_percent = 10;
    world->duplicate_percent = 5;
    world->jitter_ns = 40 * NS_PER_MS;
    return chatter;
}

/* About a third of the lines are of a kind other than plain, if `kinds` allows any. */
static void talk(struct chatter *chatter, unsigned lines, unsigned kinds)
{
    struct world *world = chatter->pair->world;

    for (unsigned said = 0, attempts = 0; said < lines; attempts++) {
        uint64_t dice = random_next(&world->random);
        enum chatter_kind kind = (dice >> 8) % 2 ? CHATTER_PLAIN : (dice >> 16) % kinds;
        unsigned padding = (dice >> 24) % 64 ? 0 : (unsigned)((dice >> 32) % 1000);

        assert_true(attempts < 1000 * lines);
        said += chatter_say(chatter, dice % 2 ? UP : DOWN, kind, padding);
        if ((dice >> 48) % 3 == 0)
            world_run(world, 20);
    }
}

/* Old packets stay in the air, but for those that even the game would take for new ones. */
static void rejoin(struct chatter *chatter)
{
    for (struct flight **place = &chatter->pair->world->flights; *place;) {
        struct flight *flight = *place;
        struct ddnet_header header;

        assert_true(ddnet_header_read(chatter->pair->wire, &header, flight->data, flight->len));
        if (header.ack < 64) {
            *place = flight->next;
            free(flight);
        } else {
            place = &flight->next;
        }
    }
    assert_true(chatter_verify(chatter, false));
    pair_rejoin(chatter->pair);
}

static void every_line_arrives_once_and_in_order(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);
        struct pair *pair = chatter.pair;

        talk(&chatter, 400, CHATTER_KINDS);
        rejoin(&chatter);
        talk(&chatter, 3 * LINES / 2, CHATTER_KINDS);
        assert_true(chatter_settle(&chatter));
        assert_true(pair->ends[UP].taken > DDNET_SEQUENCES);
        assert_true(pair->ends[DOWN].taken > DDNET_SEQUENCES);
        assert_true(chatter_verify(&chatter, true));
        world_free(pair->world);
    }
}

/* The delicate moment: chunks that passed out of turn are still under way with their old numbers.
 */
static void the_first_shift_is_safe_amid_reordering(void **state)
{
    for (uint64_t seed = 1; seed <= 150; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);

        chatter.pair->world->jitter_ns = 100 * NS_PER_MS;
        talk(&chatter, 12, 1);
        talk(&chatter, 12, CHATTER_KINDS);
        assert_true(chatter_settle(&chatter));
        assert_true(chatter_verify(&chatter, true));
        world_free(chatter.pair->world);
    }
}

static void a_bad_network_and_rules_that_never_match_change_no_byte(void **state)
{
    for (int with_rules = 0; with_rules <= 1; with_rules++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, 7, with_rules);
        struct world *world = chatter.pair->world;

        talk(&chatter, 3 * LINES / 2, 1);
        assert_true(chatter_settle(&chatter));
        assert_true(chatter_verify(&chatter, true));
        assert_int_equal(world->changed, 0);
        world_free(world);
    }
}

static void reordering_on_both_legs_does_not_lose_the_count(void **state)
{
    struct chatter chatter = chatter_on_a_bad_network(*state, 8, true);

    talk(&chatter, LINES, 1);
    talk(&chatter, 100, CHATTER_KINDS);
    assert_true(chatter_settle(&chatter));
    assert_true(chatter_verify(&chatter, true));
    world_free(chatter.pair->world);
}

/* Bursts of chat, with play between them that the kernel forwards past what is still waiting. */
static void talk_amid_play(struct chatter *chatter, unsigned lines, unsigned kinds)
{
    for (unsigned said = 0; said < lines; said += 4) {
        talk(chatter, 4, kinds);
        world_run(chatter->pair->world, 20 * (said % 28));
    }
    assert_true(chatter_settle(chatter));
    assert_true(chatter_verify(chatter, true));
    assert_true(chatter->pair->world->in_kernel > lines / 2);
}

static void every_line_arrives_past_the_kernel_too(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);

        world_offload(chatter.pair->world, (seed - 1) * 20 * NS_PER_MS);
        talk_amid_play(&chatter, 40, 1);
        talk_amid_play(&chatter, seed == 2 ? 3 * LINES / 2 : 200, CHATTER_KINDS);
        world_free(chatter.pair->world);
    }
}

/* A peer discards a whole packet whose ack is older than the last that it saw. */
static void the_kernel_gets_no_newer_ack_past_a_line_that_waits(void **state)
{
    struct world *world = world_new(route_spec_new(&auto_game));
    struct chatter chatter = { world_connect_over(world, "192.0.2.1:5000", *state) };

    chatter_add_rules(world);
    world_offload(world, 60 * NS_PER_MS);
    talk_amid_play(&chatter, 200, 1);
    talk_amid_play(&chatter, 200, CHATTER_KINDS);
    assert_int_equal(chatter.pair->ends[UP].overtaken + chatter.pair->ends[DOWN].overtaken, 0);
    world_free(world);
}

static void every_line_arrives_through_upgrades(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);
        struct world *world = chatter.pair->world;

        world->upgrade_percent = 20;
        world->jitter_ns = seed * 20 * NS_PER_MS;
        talk(&chatter, 30, 1);
        talk(&chatter, 150, CHATTER_KINDS);
        assert_true(chatter_settle(&chatter));
        assert_true(chatter_verify(&chatter, true));
        assert_true(world->upgrades > 20);
        world_free(world);
    }
}

/* Returns how many of the crashes the connection has outlived. */
static unsigned talk_amid_crashes(struct chatter *chatter, unsigned crashes, unsigned kinds)
{
    struct world *world = chatter->pair->world;
    unsigned outlived = 0;

    for (unsigned i = 0; i < crashes; i++) {
        uint64_t dice = random_next(&world->random);

        talk(chatter, dice % 16, kinds);
        world_run(world, (dice >> 8) % 4 ? 20 * (unsigned)((dice >> 16) % 4) : 1500);
        outlived += chatter_crash(chatter);
    }
    assert_true(chatter_settle(chatter));
    assert_true(chatter_verify(chatter, true));
    return outlived;
}

static void a_connection_that_only_drops_outlives_every_crash(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);
        unsigned crashes = seed == 1 ? 400 : 30;

        assert_int_equal(talk_amid_crashes(&chatter, 10, 1), 10);
        /* A drop amid reordering is an empty chunk of our own, so the first ones come alone. */
        for (enum direction direction = UP; direction <= DOWN; direction++)
            chatter_say(&chatter, direction, CHATTER_DROPPED, 0);
        assert_true(chatter_settle(&chatter));
        assert_int_equal(talk_amid_crashes(&chatter, crashes, CHATTER_DROPPED + 1), crashes);
        assert_true(seed > 1 || chatter.pair->ends[UP].taken > DDNET_SEQUENCES);
        world_free(chatter.pair->world);
    }
}

static void a_crash_never_repeats_reorders_or_lets_through_a_line(void **state)
{
    enum { CRASHES = 40 };
    unsigned outlived = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct chatter chatter = chatter_on_a_bad_network(*state, seed, true);

        chatter.pair->world->upgrade_percent = 2;
        outlived += talk_amid_crashes(&chatter, CRASHES, CHATTER_KINDS);
        world_free(chatter.pair->world);
    }
    assert_in_range(outlived, SEEDS * CRASHES / 8, SEEDS * CRASHES * 7 / 8);
}

#define on_wire(test, wire)                                                                        \
    {                                                                                              \
#test " on " #wire, test, .initial_state = (void *)&(wire)                                 \
    }
#define on_both_wires(test) on_wire(test, ddnet_wire_06), on_wire(test, ddnet_wire_07)

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_both_wires(every_line_arrives_once_and_in_order),
        on_both_wires(the_first_shift_is_safe_amid_reordering),
        on_both_wires(a_bad_network_and_rules_that_never_match_change_no_byte),
        on_both_wires(reordering_on_both_legs_does_not_lose_the_count),
        on_both_wires(every_line_arrives_past_the_kernel_too),
        on_both_wires(the_kernel_gets_no_newer_ack_past_a_line_that_waits),
        on_both_wires(every_line_arrives_through_upgrades),
        on_both_wires(a_connection_that_only_drops_outlives_every_crash),
        on_both_wires(a_crash_never_repeats_reorders_or_lets_through_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
