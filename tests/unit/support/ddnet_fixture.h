/* What the tests of the DDNet protocol share: each gets a new world as its state. */
#pragma once

#include "support/test.h"

#include "support/ddnet_world.h"

#define ALICE "192.0.2.1:5000"
#define BOB "192.0.2.2:5000"
#define CAROL "[2001:db8::3]:5000"
/* DDNET_PEER_TOKEN, for datagrams that are spelt out. */
#define TOKEN "\x5e\x71\xa0\xc3"
#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

#define auto_test(name) cmocka_unit_test_setup_teardown(name, set_up_auto, tear_down_world)
#define strict_test(name) cmocka_unit_test_setup_teardown(name, set_up_strict, tear_down_world)
#define assert_heard(pair, direction, lines) assert_string_equal(pair_heard(pair, direction), lines)

int set_up_auto(void **state);
int set_up_strict(void **state);
int tear_down_world(void **state);

/* The next datagram at this exit is this one. */
void assert_left(struct world *world, enum fake_exit exit, const uint8_t *data, size_t len);
/* Delivers a datagram, and asserts that it alone leaves, unchanged. */
void assert_passes(struct world *world, const char *client, enum direction direction,
                   const uint8_t *data, size_t len);
struct session_info describe_client(struct world *world, const char *client);
