#include "support/test.h"

#include "base/saved.h"
#include "model/traffic.h"

#include <string.h>

static void percentiles_are_within_a_bucket_of_the_truth(void **state)
{
    struct delays delays = { 0 };

    for (uint64_t ms = 1; ms <= 1000; ms++)
        delays_add(&delays, ms * NS_PER_MS);
    for (uint64_t percent = 5; percent < 100; percent += 5) {
        uint64_t truth_ns = percent * 10 * NS_PER_MS;

        assert_in_range(delays_percentile_ns(&delays, (double)percent / 100), truth_ns * 15 / 16,
                        truth_ns * 17 / 16);
    }
    assert_int_equal(delays_percentile_ns(&delays, 1), NS_PER_S);
}

static void one_fixed_delay_is_reported_exactly(void **state)
{
    struct delays delays = { 0 };

    delays_add(&delays, 50 * NS_PER_MS);
    delays_add(&delays, 50 * NS_PER_MS);
    assert_int_equal(delays_percentile_ns(&delays, 0.5), 50 * NS_PER_MS);
}

static void every_drop_has_a_name_of_its_own(void **state)
{
    for (enum drop a = DROP_NONE; a < DROP_REASONS; a++) {
        assert_non_null(drop_name(a));
        for (enum drop b = DROP_NONE; b < a; b++)
            assert_string_not_equal(drop_name(a), drop_name(b));
    }
}

static void every_count_but_the_queue_outlasts_an_upgrade(void **state)
{
    uint8_t bytes[4 * sizeof(struct traffic)];
    struct traffic before;
    struct traffic after = { 0 };
    struct saved old;
    struct saved new;

    memset(&before, 1, sizeof before);
    before.queued = 0;
    saved_start_saving(&old, bytes, sizeof bytes);
    traffic_keep(&before, 1, &old);
    saved_start_restoring(&new, bytes, old.out.len);
    traffic_keep(&after, 1, &new);
    assert_false(old.failed || new.failed);
    assert_memory_equal(&after, &before, sizeof before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_a_bucket_of_the_truth),
        cmocka_unit_test(one_fixed_delay_is_reported_exactly),
        cmocka_unit_test(every_drop_has_a_name_of_its_own),
        cmocka_unit_test(every_count_but_the_queue_outlasts_an_upgrade),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
