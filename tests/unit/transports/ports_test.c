#include "support/test.h"

#include "transports/server/ports.h"

static void each_port_is_given_out_once_and_reserved_ones_never(void **state)
{
    struct ports *ports = ports_new(100, 119, "90-104,110,119\n");
    bool seen[120] = { false };
    size_t count = 0;

    for (uint16_t port; (port = ports_take(ports, 0)); count++) {
        assert_in_range(port, 105, 118);
        assert_int_not_equal(port, 110);
        assert_false(seen[port]);
        seen[port] = true;
    }
    assert_int_equal(count, 13);
    ports_free(ports);
}

static void a_freed_port_goes_to_a_stranger_last(void **state)
{
    struct ports *ports = ports_new(100, 109, "");
    uint16_t freed = ports_take(ports, 1);

    ports_return(ports, freed, 1);
    for (uint64_t stranger = 2; stranger < 11; stranger++)
        assert_int_not_equal(ports_take(ports, stranger), freed);
    assert_int_equal(ports_take(ports, 11), freed);
    assert_int_equal(ports_take(ports, 1), 0);
    ports_free(ports);
}

static void owners_get_their_own_ports_back(void **state)
{
    /* A stride that makes them share a chain. */
    enum { OWNERS = 8, STRIDE = 1 << 16 };
    struct ports *ports = ports_new(100, 199, "");
    uint16_t held[OWNERS];

    for (uint64_t i = 0; i < OWNERS; i++)
        held[i] = ports_take(ports, 1 + i * STRIDE);
    for (uint64_t i = 0; i < OWNERS; i++)
        ports_return(ports, held[i], 1 + i * STRIDE);
    for (uint64_t i = 0; i < OWNERS; i++)
        assert_int_equal(ports_take(ports, 1 + i * 3 % OWNERS * STRIDE), held[i * 3 % OWNERS]);
    assert_int_equal(ports_free_count(ports), 100 - OWNERS);
    ports_free(ports);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_port_is_given_out_once_and_reserved_ones_never),
        cmocka_unit_test(a_freed_port_goes_to_a_stranger_last),
        cmocka_unit_test(owners_get_their_own_ports_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
