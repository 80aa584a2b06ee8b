#include "games/common/cookie.h"
#include "support/test.h"

#include "base/random.h"

#include <endian.h>
#include <sodium.h>

static const struct cookie_key key = { { 1, 2 } };
static const struct peer client = { .addr.port = 5000, .local.port = 8303 };

static void cookie_holds_for_one_life_at_least_and_never_for_two(void **state)
{
    for (uint64_t at_ns = 0; at_ns < 2 * COOKIE_LIFE_NS; at_ns += NS_PER_S) {
        uint32_t cookie = cookie_make(&key, &client, at_ns);

        assert_true(cookie_is_valid(&key, &client, cookie, at_ns));
        assert_true(cookie_is_valid(&key, &client, cookie, at_ns + COOKIE_LIFE_NS));
        assert_false(cookie_is_valid(&key, &client, cookie, at_ns + 2 * COOKIE_LIFE_NS));
    }
}

static void cookie_is_for_one_address_port_listener_and_key(void **state)
{
    uint32_t cookie = cookie_make(&key, &client, 0);
    struct peer other = client;
    struct error err;

    assert_true(addr_parse("192.0.2.1:5000", &other.addr, &err));
    assert_false(cookie_is_valid(&key, &other, cookie, 0));
    other = client;
    other.addr.port++;
    assert_false(cookie_is_valid(&key, &other, cookie, 0));
    other = client;
    other.local.port++;
    assert_false(cookie_is_valid(&key, &other, cookie, 0));
    assert_false(cookie_is_valid(&(struct cookie_key){ { 1, 3 } }, &client, cookie, 0));
}

static void hash_agrees_with_libsodium(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 1000; round++) {
        uint64_t words[5];
        uint64_t bytes[5];
        uint64_t expected;

        for (size_t i = 0; i < ARRAY_LEN(words); i++) {
            words[i] = random_next(&seed);
            bytes[i] = htole64(words[i]);
        }
        crypto_shorthash_siphash24((uint8_t *)&expected, (const uint8_t *)&bytes[2],
                                   3 * sizeof *bytes, (const uint8_t *)bytes);
        assert_int_equal(cookie_siphash(&(struct cookie_key){ { words[0], words[1] } }, words[2],
                                        words[3], words[4]),
                         le64toh(expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cookie_holds_for_one_life_at_least_and_never_for_two),
        cmocka_unit_test(cookie_is_for_one_address_port_listener_and_key),
        cmocka_unit_test(hash_agrees_with_libsodium),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
