#include "games/common/cookie.h"
#include "support/test.h"

static const struct cookie_key key = { { 1, 2 } };
static const struct addr client = { .port = 8303 };

static void cookie_holds_for_one_life_at_least_and_never_for_two(void **state)
{
    for (uint64_t at_ns = 0; at_ns < 2 * COOKIE_LIFE_NS; at_ns += NS_PER_S) {
        uint32_t cookie = cookie_make(&key, &client, at_ns);

        assert_true(cookie_is_valid(&key, &client, cookie, at_ns));
        assert_true(cookie_is_valid(&key, &client, cookie, at_ns + COOKIE_LIFE_NS));
        assert_false(cookie_is_valid(&key, &client, cookie, at_ns + 2 * COOKIE_LIFE_NS));
    }
}

static void cookie_is_for_one_address_port_and_key(void **state)
{
    uint32_t cookie = cookie_make(&key, &client, 0);
    struct addr other;
    struct error err;

    assert_true(addr_parse("192.0.2.1:8303", &other, &err));
    assert_false(cookie_is_valid(&key, &other, cookie, 0));
    assert_false(cookie_is_valid(&key, &(struct addr){ .port = 8304 }, cookie, 0));
    assert_false(cookie_is_valid(&(struct cookie_key){ { 1, 3 } }, &client, cookie, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cookie_holds_for_one_life_at_least_and_never_for_two),
        cmocka_unit_test(cookie_is_for_one_address_port_and_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
