/* Each random key against its theory, seeded. Margins are about four standard errors. */
#include "support/links.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 100000, SEED = 2024 };

#define assert_near(value, expected, margin)                                                       \
    assert_float_equal((float)(value), (float)(expected), (float)(margin))
#define assert_share(hits, chance)                                                                 \
    assert_near((double)(hits) / COUNT, chance, 4 * sqrt((chance) * (1 - (chance)) / COUNT))

static struct link_outcome outcomes[COUNT];

/* A second apart, so that no packet waits for another. */
static void simulate(const char *spec)
{
    struct test_link t;

    test_link_init(&t, spec, NULL, SEED);
    for (size_t i = 0; i < COUNT; i++)
        outcomes[i] = test_link_pass(&t, 8, i * NS_PER_S);
    test_link_fini(&t);
}

struct runs {
    size_t lost;
    size_t count;
    size_t single; /* Runs of one. */
};

static bool is_lost(size_t i)
{
    return i < COUNT && outcomes[i].fate == LINK_LOST;
}

static struct runs runs_of_loss(const char *spec)
{
    struct runs runs = { 0 };

    simulate(spec);
    for (size_t i = 0; i < COUNT; i++) {
        bool starts = is_lost(i) && (i == 0 || !is_lost(i - 1));

        runs.lost += is_lost(i);
        runs.count += starts;
        runs.single += starts && !is_lost(i + 1);
    }
    return runs;
}

static double delay_ms(size_t i)
{
    return (double)outcomes[i].delay_ns / NS_PER_MS;
}

static size_t delays_up_to(double ms)
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT; i++)
        count += delay_ms(i) <= ms;
    return count;
}

static void assert_delays(double mean_ms, double deviation_ms, double deviation_margin_ms)
{
    double sum = 0;
    double squares = 0;

    for (size_t i = 0; i < COUNT; i++) {
        sum += delay_ms(i);
        squares += pow(delay_ms(i) - mean_ms, 2);
    }
    assert_near(sum / COUNT, mean_ms, 4 * deviation_ms / sqrt(COUNT));
    assert_near(sqrt(squares / COUNT), deviation_ms, deviation_margin_ms);
}

static void loss_is_independent(void **state)
{
    struct runs runs = runs_of_loss("loss=10%");

    assert_share(runs.lost, 0.1);
    assert_near((double)runs.lost / (double)runs.count, 1 / 0.9, 0.015);
    assert_share(runs_of_loss("loss=0.2%").lost, 0.002);
    assert_int_equal(runs_of_loss("loss=100%").lost, COUNT);
}

static void burst_gives_geometric_runs_at_the_same_loss(void **state)
{
    struct runs runs = runs_of_loss("loss=10%,burst=5");

    assert_near((double)runs.lost / COUNT, 0.1, 0.011);
    assert_near((double)runs.lost / (double)runs.count, 5, 0.4);
    assert_near((double)runs.single / (double)runs.count, 1 / 5.0, 0.036);
}

static void burst_of_one_never_loses_twice_running(void **state)
{
    struct runs runs = runs_of_loss("loss=30%,burst=1");

    assert_share(runs.lost, 0.3);
    assert_int_equal(runs.single, runs.lost);
}

static void uniform_jitter_fills_its_range_evenly(void **state)
{
    simulate("delay=50ms,jitter=10ms");
    assert_delays(50, 10 / sqrt(3), 0.04);
    assert_int_equal(delays_up_to(39.999), 0);
    assert_int_equal(delays_up_to(60), COUNT);
    for (int tenth = 1; tenth < 10; tenth++)
        assert_share(delays_up_to(40 + 2 * tenth), tenth / 10.0);
}

static void jitter_is_clamped_at_zero(void **state)
{
    simulate("delay=5ms,jitter=10ms");
    assert_share(delays_up_to(0), 0.25);
    assert_int_equal(delays_up_to(15), COUNT);
}

static void normal_jitter_is_the_standard_deviation(void **state)
{
    simulate("delay=100ms,jitter=10ms,dist=normal");
    assert_delays(100, 10, 0.09);
    for (int sigmas = -3; sigmas <= 3; sigmas++)
        assert_share(delays_up_to(100 + 10 * sigmas), erfc(-sigmas / sqrt(2)) / 2);
}

static void pareto_jitter_has_a_floor_and_a_long_tail(void **state)
{
    double scale_ms = 10 / sqrt(0.75);
    double origin_ms = 100 - 1.5 * scale_ms;

    simulate("delay=100ms,jitter=10ms,dist=pareto");
    assert_delays(100, 10, 1);
    assert_int_equal(delays_up_to(origin_ms + scale_ms - 0.001), 0);
    for (int times = 2; times <= 8; times++)
        assert_share(delays_up_to(origin_ms + times * scale_ms), 1 - pow(times, -3));
}

static void reordered_packets_skip_the_delay(void **state)
{
    simulate("delay=50ms,reorder=25%");
    assert_share(delays_up_to(0), 0.25);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(outcomes[i].delay_ns, outcomes[i].reordered ? 0 : 50 * NS_PER_MS);
}

static void a_copy_is_delayed_separately(void **state)
{
    size_t copies = 0;
    size_t copies_first = 0;
    struct test_link t;

    test_link_init(&t, "delay=50ms,jitter=10ms,dup=20%", NULL, SEED);
    for (size_t i = 0; i < COUNT; i++) {
        bool duplicated = test_link_offer(&t, 8, 0).duplicated;
        struct packet *first = link_take(t.link, NEVER);

        assert_int_equal(link_queued(t.link), duplicated);
        copies += duplicated;
        copies_first += first->copy;
        free(first);
        free(link_take(t.link, NEVER));
    }
    assert_share(copies, 0.2);
    assert_share(copies_first, 0.1);
    test_link_fini(&t);
}

static void corruption_flips_one_bit_and_any_bit(void **state)
{
    size_t flips[16] = { 0 };
    struct test_link t;

    test_link_init(&t, "corrupt=16%", NULL, SEED);
    for (size_t i = 0; i < COUNT; i++) {
        bool corrupted = test_link_offer(&t, 2, 0).corrupted;
        struct packet *packet = link_take(t.link, NEVER);
        unsigned bits = packet->data[0] | (unsigned)packet->data[1] << 8;

        assert_int_equal(__builtin_popcount(bits), corrupted);
        if (bits)
            flips[__builtin_ctz(bits)]++;
        free(packet);
    }
    for (size_t bit = 0; bit < ARRAY_LEN(flips); bit++)
        assert_share(flips[bit], 0.01);
    test_link_set(&t, "corrupt=100%", 0);
    assert_false(test_link_pass(&t, 0, 0).corrupted);
    test_link_fini(&t);
}

static void keys_draw_independently(void **state)
{
    size_t all_three = 0;

    simulate("delay=1ms,loss=50%,dup=50%,reorder=50%,corrupt=50%");
    for (size_t i = 0; i < COUNT; i++)
        all_three += outcomes[i].duplicated && outcomes[i].reordered && outcomes[i].corrupted;
    assert_share(all_three, 1 / 16.0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loss_is_independent),
        cmocka_unit_test(burst_gives_geometric_runs_at_the_same_loss),
        cmocka_unit_test(burst_of_one_never_loses_twice_running),
        cmocka_unit_test(uniform_jitter_fills_its_range_evenly),
        cmocka_unit_test(jitter_is_clamped_at_zero),
        cmocka_unit_test(normal_jitter_is_the_standard_deviation),
        cmocka_unit_test(pareto_jitter_has_a_floor_and_a_long_tail),
        cmocka_unit_test(reordered_packets_skip_the_delay),
        cmocka_unit_test(a_copy_is_delayed_separately),
        cmocka_unit_test(corruption_flips_one_bit_and_any_bit),
        cmocka_unit_test(keys_draw_independently),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
