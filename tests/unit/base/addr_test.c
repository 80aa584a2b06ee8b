#include "support/test.h"

#include "base/addr.h"

static struct cidr range_of(const char *text)
{
    struct error err;
    struct cidr range;

    assert_true(cidr_parse(text, &range, &err));
    return range;
}

static bool holds(const char *range, const char *ip)
{
    struct cidr outer = range_of(range);
    struct cidr inner = range_of(ip);

    return cidr_contains(&outer, &inner.ip);
}

static void addresses_print_as_they_are_written(void **state)
{
    static const char *const texts[] = { "0.0.0.0:0", "192.0.2.1:65535", "[::]:8303",
                                         "[2001:db8::1]:1" };
    struct error err;
    struct addr addr;

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        assert_true(addr_parse(texts[i], &addr, &err));
        assert_string_equal(addr_text(&addr).text, texts[i]);
    }
}

static void bad_addresses_are_quoted_with_their_fault(void **state)
{
    static const char *const cases[][2] = {
        { "127.0.0.1", "has no port" },      { "[::1]", "has no port" },
        { "::1:8303", "needs brackets" },    { "127.0.0.1:65536", "bad port" },
        { "127.0.0.1:-1", "bad port" },      { "127.0.0.1:0", "port 0" },
        { "300.1.1.1:5", "not an address" }, { "[host]:5", "not an address" },
        { "a b:5", "not an address" },       { ":5", "not an address" },
    };
    struct endpoint endpoint;
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_false(endpoint_parse(cases[i][0], &endpoint, &err));
        assert_contains(err.text, cases[i][0]);
        assert_contains(err.text, cases[i][1]);
    }
}

static void a_mapped_address_is_its_ipv4_address(void **state)
{
    assert_true(holds("192.0.2.0/24", "::ffff:192.0.2.7"));
    assert_true(holds("::ffff:192.0.2.0/120", "192.0.2.7"));
}

static void ranges_end_at_their_bit(void **state)
{
    assert_true(holds("10.0.0.0/9", "10.127.255.255"));
    assert_false(holds("10.0.0.0/9", "10.128.0.0"));
    assert_true(holds("2001:db8::/33", "2001:db8:7fff::1"));
    assert_false(holds("2001:db8::/33", "2001:db8:8000::"));
}

static void no_range_spans_both_families(void **state)
{
    assert_true(holds("0.0.0.0/0", "192.0.2.1"));
    assert_false(holds("0.0.0.0/0", "2001:db8::1"));
    assert_true(holds("::/0", "2001:db8::1"));
    assert_false(holds("::/0", "192.0.2.1"));
}

static void host_bits_are_cleared(void **state)
{
    struct cidr range = range_of("192.0.2.77/24");

    assert_string_equal(cidr_text(&range).text, "192.0.2.0/24");
}

static void a_source_prefix_is_an_ipv4_address_or_an_ipv6_network(void **state)
{
    struct cidr v6 = range_of("2001:db8:1:2:3:4:5:6");
    struct cidr v4 = range_of("192.0.2.7");
    struct ip source_prefix = ip_source_prefix(&v6.ip);

    assert_string_equal(ip_text(&source_prefix).text, "2001:db8:1:2::");
    source_prefix = ip_source_prefix(&v4.ip);
    assert_string_equal(ip_text(&source_prefix).text, "192.0.2.7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_print_as_they_are_written),
        cmocka_unit_test(bad_addresses_are_quoted_with_their_fault),
        cmocka_unit_test(a_mapped_address_is_its_ipv4_address),
        cmocka_unit_test(ranges_end_at_their_bit),
        cmocka_unit_test(no_range_spans_both_families),
        cmocka_unit_test(host_bits_are_cleared),
        cmocka_unit_test(a_source_prefix_is_an_ipv4_address_or_an_ipv6_network),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
