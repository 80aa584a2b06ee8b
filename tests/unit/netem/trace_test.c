#include "support/links.h"
#include "support/test.h"

#include "netem/trace.h"

#include <string.h>

#define MS NS_PER_MS

static void assert_refused(const char *text, size_t len, const char *part)
{
    struct error err;

    assert_null(trace_parse("lte", text, len ? len : strlen(text), &err));
    assert_contains(err.text, part);
}

static void each_timestamp_delivers_one_full_packet_and_the_trace_loops(void **state)
{
    const uint64_t leave_ms[] = { 0, 10, 10, 40, 40, 50, 50, 80, 80 };
    struct test_link t;

    test_link_init(&t, "trace=t", "0\n10\n10\n40\n", 1);
    for (size_t i = 0; i < ARRAY_LEN(leave_ms); i++)
        test_link_offer(&t, 1500, 0);
    for (size_t i = 0; i < ARRAY_LEN(leave_ms); i++)
        test_link_expect(&t, i + 1, leave_ms[i] * MS);
    test_link_fini(&t);
}

static void overhead_takes_its_share_of_a_chance_or_a_rate(void **state)
{
    struct test_link t;

    test_link_init(&t, "trace=t,overhead=32", "10\n", 1);
    for (size_t i = 0; i < 21; i++)
        test_link_offer(&t, 40, 0);
    for (size_t i = 0; i < 21; i++)
        test_link_expect(&t, i + 1, i < 20 ? 10 * MS : 20 * MS);
    test_link_set(&t, "rate=8kbit,overhead=28", 20 * MS);
    test_link_offer(&t, 2, 20 * MS);
    test_link_expect(&t, 22, 50 * MS);
    test_link_fini(&t);
}

static void small_packets_share_a_chance_and_large_ones_span_several(void **state)
{
    struct test_link t;

    test_link_init(&t, "trace=t,delay=1ms", "10\n", 1);
    test_link_offer(&t, 1000, 0);
    test_link_offer(&t, 500, 0);
    test_link_offer(&t, 1, 0);
    test_link_offer(&t, 3000, 0);
    test_link_expect(&t, 1, 11 * MS);
    test_link_expect(&t, 2, 11 * MS);
    test_link_expect(&t, 3, 21 * MS);
    test_link_expect(&t, 4, 41 * MS);
    test_link_fini(&t);
}

static void an_unused_chance_is_gone(void **state)
{
    struct test_link t;

    test_link_init(&t, "trace=t", "5\n30\n100\n", 1);
    assert_int_equal(test_link_pass(&t, 10, 1 * MS).delay_ns, 4 * MS);
    assert_int_equal(test_link_pass(&t, 10, 6 * MS).delay_ns, 24 * MS);
    assert_int_equal(test_link_pass(&t, 10, 7031 * MS).delay_ns, 69 * MS);
    assert_int_equal(test_link_pass(&t, 10, 9000 * MS).delay_ns, 0);
    test_link_fini(&t);
}

static void a_saturated_link_runs_at_the_mean_rate(void **state)
{
    struct test_link t;
    uint64_t last_ns = 0;

    test_link_init(&t, "trace=t", "1\n1\n2\n9\n10\n", 1);
    assert_int_equal(trace_mean_bps(link_spec_params(link_spec_of(t.link))->trace), 6000000);
    for (int i = 0; i < 1000; i++)
        last_ns = test_link_offer(&t, 750, 0).delay_ns;
    assert_int_equal(last_ns, NS_PER_S);
    test_link_fini(&t);
}

static void files_as_people_save_them_read_the_same(void **state)
{
    const char *const texts[] = { "1\n20", "1\r\n20\r\n",
                                  "\xef\xbb\xbf"
                                  "1\n20\n",
                                  "# LTE, driving\n\n 1 \n\t20\n\n" };
    struct link_spec *plain = test_link_spec("trace=t", "1\n20\n");
    struct link_spec *other = test_link_spec("trace=t", "2\n20\n");

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct link_spec *spec = test_link_spec("trace=t", texts[i]);

        assert_true(link_spec_equal(spec, plain));
        link_spec_unref(spec);
    }
    assert_false(link_spec_equal(other, plain));
    link_spec_unref(other);
    link_spec_unref(plain);
}

static void a_bad_trace_is_refused_with_its_line(void **state)
{
    assert_refused("1\n\n2.5\n", 0, "lte:3: \"2.5\" is not a timestamp");
    assert_refused("1\n-2\n", 0, "lte:2: \"-2\" is not a timestamp");
    assert_refused("99999999999\n", 0, "lte:1: \"99999999999\" is not a timestamp");
    assert_refused("1\0002\n", 4, "lte:1: \"1?2\" is not a timestamp");
    assert_refused("00000000000000000000000000000000000000010x", 0, "is not a timestamp");
    assert_refused("7\n3\n", 0, "lte:2: \"3\" is earlier than the 7 before it");
    assert_refused("", 0, "lte: no timestamp above 0");
    assert_refused("0\n0\n", 0, "lte: no timestamp above 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_timestamp_delivers_one_full_packet_and_the_trace_loops),
        cmocka_unit_test(overhead_takes_its_share_of_a_chance_or_a_rate),
        cmocka_unit_test(small_packets_share_a_chance_and_large_ones_span_several),
        cmocka_unit_test(an_unused_chance_is_gone),
        cmocka_unit_test(a_saturated_link_runs_at_the_mean_rate),
        cmocka_unit_test(files_as_people_save_them_read_the_same),
        cmocka_unit_test(a_bad_trace_is_refused_with_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
