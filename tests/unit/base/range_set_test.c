#include "support/test.h"

#include "base/random.h"
#include "base/range_set.h"

#include <stdlib.h>

static struct range_set *set_of(const char *const texts[], size_t count)
{
    struct range_set *set = range_set_new();
    struct error err;
    struct span span;

    for (size_t i = 0; i < count; i++)
        assert_true(span_parse(texts[i], &span, &err) && range_set_add(set, &span));
    assert_true(range_set_seal(set));
    return set;
}

static bool holds(const struct range_set *set, const char *text)
{
    struct error err;
    struct ip ip;

    assert_true(ip_parse(text, &ip, &err));
    return range_set_contains(set, &ip);
}

static void spans_that_overlap_or_touch_are_joined(void **state)
{
    static const char *const given[] = { "::2",         "10.0.1.0/24",      "10.0.0.0/24",
                                         "10.0.0.7",    "255.255.255.255",  "10.0.2.1-10.0.2.9",
                                         "255.0.0.0/8", "10.0.2.5-10.0.3.0" };
    static const char *const joined[] = { "10.0.0.0/23", "10.0.2.1-10.0.3.0", "255.0.0.0/8",
                                          "::2" };
    struct range_set *set = set_of(given, ARRAY_LEN(given));
    struct span span;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(joined); i++) {
        assert_true(range_set_at(set, i, &span));
        assert_string_equal(span_text(&span).text, joined[i]);
    }
    assert_false(range_set_at(set, ARRAY_LEN(joined), &span));
    assert_int_equal(range_set_added(set), ARRAY_LEN(given));
    range_set_unref(set);
}

static void one_family_holds_nothing_of_the_other(void **state)
{
    struct range_set *six = set_of((const char *[]){ "::/0" }, 1);
    struct range_set *four = set_of((const char *[]){ "0.0.0.0/0" }, 1);

    (void)state;
    assert_true(holds(six, "::") && holds(six, "ffff::1") && !holds(six, "192.0.2.1"));
    assert_true(holds(four, "0.0.0.0") && holds(four, "255.255.255.255") && !holds(four, "::1"));
    range_set_unref(six);
    range_set_unref(four);
}

enum { NUMBER_BITS = 19, NUMBERS = 1 << NUMBER_BITS };

/* Keeps the numbers' order, and spreads their bits over the address so that the trie is deep. */
static struct ip numbered(uint32_t number, bool is_v4)
{
    struct ip ip = { { 0x20 } };

    if (is_v4)
        return ip_from_v4((number >> 12) << 25 | (number & 0xfff));
    for (unsigned i = 0; i < 5; i++)
        ip.bytes[15 - 3 * i] = number >> 4 * i & 0xf;
    return ip;
}

static void agrees_with_a_bitmap(size_t count, bool is_v4)
{
    struct range_set *set = range_set_new();
    bool *listed = calloc(NUMBERS, sizeof *listed);
    uint64_t seed = count;

    assert_non_null(listed);
    for (size_t i = 0; i < count; i++) {
        uint32_t first = (uint32_t)(random_next(&seed) % (NUMBERS - 3));
        uint32_t last = first + (uint32_t)(random_next(&seed) % 3);
        struct span span = { numbered(first, is_v4), numbered(last, is_v4) };

        assert_true(range_set_add(set, &span));
        for (uint32_t number = first; number <= last; number++)
            listed[number] = true;
    }
    assert_true(range_set_seal(set));
    for (uint32_t number = 0; number < NUMBERS; number++) {
        struct ip ip = numbered(number, is_v4);

        if (listed[number] || listed[(number + 1) % NUMBERS] || number % 61 == 0 ||
            listed[(number - 1) % NUMBERS])
            assert_int_equal(range_set_contains(set, &ip), listed[number]);
    }
    free(listed);
    range_set_unref(set);
}

/* The largest takes three batches. */
static void a_set_of_any_size_agrees_with_a_bitmap(void **state)
{
    static const size_t counts[] = { 0, 1, 16, 17, 1000, 70000 };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        agrees_with_a_bitmap(counts[i], true);
        agrees_with_a_bitmap(counts[i], false);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_that_overlap_or_touch_are_joined),
        cmocka_unit_test(one_family_holds_nothing_of_the_other),
        cmocka_unit_test(a_set_of_any_size_agrees_with_a_bitmap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
