#include "support/test.h"

#include <arpa/inet.h>

#include "envelope.h"

static struct midlane_endpoint endpoint_of(const char *ip, uint16_t port)
{
    struct midlane_endpoint endpoint = { .port = port };

    assert_int_equal(inet_pton(AF_INET6, ip, &endpoint.ip), 1);
    return endpoint;
}

static void bytes_are_those_of_the_manual(void **state)
{
    struct midlane_endpoint server = endpoint_of("::ffff:127.0.0.1", 27015);
    uint8_t expected[ENVELOPE_SIZE];
    uint8_t written[ENVELOPE_SIZE];

    test_unhex("4d4c41420101698700000000000000000000ffff7f000001", expected, sizeof expected);
    midlane_envelope_write(written, ENVELOPE_TO, &server);
    assert_memory_equal(written, expected, ENVELOPE_SIZE);
}

static void ipv6_endpoint_is_read_back(void **state)
{
    struct midlane_endpoint sender = endpoint_of("2001:db8::7", 65535);
    struct midlane_endpoint read;
    uint8_t bytes[ENVELOPE_SIZE];

    midlane_envelope_write(bytes, ENVELOPE_FROM, &sender);
    assert_true(midlane_envelope_read(bytes, sizeof bytes, ENVELOPE_FROM, &read));
    assert_true(midlane_endpoint_equal(&read, &sender));
}

static void damaged_envelope_is_refused(void **state)
{
    struct midlane_endpoint endpoint = endpoint_of("::1", 1);
    uint8_t bytes[ENVELOPE_SIZE];

    midlane_envelope_write(bytes, ENVELOPE_TO, &endpoint);
    for (size_t len = 0; len < ENVELOPE_SIZE; len++)
        assert_false(midlane_envelope_read(bytes, len, ENVELOPE_TO, &endpoint));
    assert_false(midlane_envelope_read(bytes, sizeof bytes, ENVELOPE_FROM, &endpoint));
    /* Magic, version, kind, and the port's low byte, which makes it 0. */
    for (const size_t *at = (const size_t[]){ 0, 1, 2, 3, 4, 5, 7, SIZE_MAX }; *at != SIZE_MAX;
         at++) {
        bytes[*at] ^= 1;
        assert_false(midlane_envelope_read(bytes, sizeof bytes, ENVELOPE_TO, &endpoint));
        bytes[*at] ^= 1;
    }
    assert_true(midlane_envelope_read(bytes, sizeof bytes, ENVELOPE_TO, &endpoint));
}

static void ipv4_is_one_endpoint_on_either_socket(void **state)
{
    struct midlane_endpoint endpoint = endpoint_of("::ffff:192.0.2.1", 53);
    const int families[] = { AF_INET, AF_INET6 };

    for (size_t i = 0; i < 2; i++) {
        union socket_address address;
        struct midlane_endpoint back;
        socklen_t len = midlane_endpoint_to_address(&endpoint, families[i], &address);

        assert_int_equal(address.any.sa_family, families[i]);
        assert_true(midlane_endpoint_from_address(&back, &address, len));
        assert_true(midlane_endpoint_equal(&back, &endpoint));
        assert_false(midlane_endpoint_from_address(&back, &address, 8));
    }
}

static void ipv6_has_no_form_on_an_ipv4_socket(void **state)
{
    struct midlane_endpoint endpoint = endpoint_of("::1", 53);
    union socket_address address;

    assert_int_equal(midlane_endpoint_to_address(&endpoint, AF_INET, &address), 0);
}

static void every_spelling_of_this_host_is_loopback(void **state)
{
    const char *const local[] = { "::", "::1", "::ffff:0.0.0.0", "::ffff:127.9.9.9" };
    const char *const remote[] = { "::2", "::ffff:128.0.0.1", "7f00::1", "::127.0.0.1" };

    for (size_t i = 0; i < 4; i++) {
        struct midlane_endpoint near = endpoint_of(local[i], 1);
        struct midlane_endpoint far = endpoint_of(remote[i], 1);

        midlane_endpoint_settle(&near);
        midlane_endpoint_settle(&far);
        assert_true(midlane_endpoint_is_loopback(&near));
        assert_false(midlane_endpoint_is_loopback(&far));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_those_of_the_manual),
        cmocka_unit_test(ipv6_endpoint_is_read_back),
        cmocka_unit_test(damaged_envelope_is_refused),
        cmocka_unit_test(ipv4_is_one_endpoint_on_either_socket),
        cmocka_unit_test(ipv6_has_no_form_on_an_ipv4_socket),
        cmocka_unit_test(every_spelling_of_this_host_is_loopback),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
