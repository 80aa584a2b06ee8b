#include "support/test.h"

#include "base/random.h"
#include "base/span.h"

static struct span span_from(const char *text)
{
    struct error err;
    struct span span;

    assert_true(span_parse(text, &span, &err));
    return span;
}

static void span_prints_in_its_shortest_form(void **state)
{
    static const char *const cases[][2] = {
        { "198.51.100.10-198.51.100.77", "198.51.100.10-198.51.100.77" },
        { "198.51.100.0 - 198.51.100.255", "198.51.100.0/24" },
        { "198.51.100.7-198.51.100.7", "198.51.100.7" },
        { "[2001:db8::1]-[2001:DB8::5]", "2001:db8::1-2001:db8::5" },
        { "0.0.0.0-255.255.255.255", "0.0.0.0/0" },
        { "::/0", "::/0" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct span span = span_from(cases[i][0]);

        assert_string_equal(span_text(&span).text, cases[i][1]);
    }
}

static void bad_span_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        { "192.0.2.9-192.0.2.1", "ends before it begins" },
        { "192.0.2.1-2001:db8::1", "mixes IPv4 and IPv6" },
        { "192.0.2.1-77", "192.0.2.10-192.0.2.77" },
        { "192.0.2.0/24-192.0.3.0/24", "not an IP address or range" },
        { "-", "not an IP address or range" },
    };
    struct error err;
    struct span span;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_false(span_parse(cases[i][0], &span, &err));
        assert_contains(err.text, cases[i][1]);
    }
}

static void parts_hold_each_address_of_the_span_once(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        uint32_t first = 1000 + (uint32_t)(random_next(&seed) % 300);
        uint32_t last = first + (uint32_t)(random_next(&seed) % 300);
        struct span span = { ip_from_v4(first), ip_from_v4(last) };
        struct cidr parts[SPAN_CIDRS_MAX];
        size_t count = span_split(&span, parts);

        assert_int_equal(span_is_wider(&span, IPV4_PREFIX_BITS + 24), last - first >= 256);
        for (size_t i = 0; i < count; i++) {
            struct cidr single = cidr_of(&parts[i].ip, IP_BITS);

            assert_true(span_has_part(&span, &parts[i]));
            assert_int_equal(span_has_part(&span, &single), parts[i].bits == IP_BITS);
        }
        for (uint32_t value = first - 2; value <= last + 2; value++) {
            struct ip ip = ip_from_v4(value);
            size_t holders = 0;

            for (size_t i = 0; i < count; i++)
                holders += cidr_contains(&parts[i], &ip);
            assert_int_equal(holders, value >= first && value <= last);
            assert_int_equal(holders, span_contains(&span, &ip));
        }
    }
}

static void ipv6_span_has_no_ipv4_part(void **state)
{
    struct span across = span_from("::fffe:ffff:ffff-::1:0:0:0");
    struct span widest = span_from("::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe");
    struct cidr parts[SPAN_CIDRS_MAX];
    struct ip v4 = ip_from_v4(1);

    assert_int_equal(span_split(&across, parts), 2);
    assert_false(span_contains(&across, &v4));
    assert_int_equal(span_split(&widest, parts), 254);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(span_prints_in_its_shortest_form),
        cmocka_unit_test(bad_span_is_refused_with_its_cause),
        cmocka_unit_test(parts_hold_each_address_of_the_span_once),
        cmocka_unit_test(ipv6_span_has_no_ipv4_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
