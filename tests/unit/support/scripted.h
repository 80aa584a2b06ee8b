/*
 * A protocol for testing the engine, which does what a datagram's text says. A newcomer's "query",
 * "handshake" and "junk" are that. "prove" proves a session, "drop" is dropped, "bye" passes and
 * ends it, "twice" is sent twice, and "later" is followed by "woke" a second later. A kicked client
 * is told "kicked", and turned away for five seconds unless it sends a "handshake".
 */
#pragma once

#include "support/fake_host.h"
#include "support/test.h"

#define ALICE "192.0.2.1:5000"
#define BOB "192.0.2.2:5000"
#define CAROL "192.0.2.3:5000"

/* Of a route at this port of 0.0.0.0. */
struct route_spec *scripted_spec(const char *name, uint16_t port, const char *server);
/* For cmocka: a host with the route "main". Its end checks that the counts add up. */
int scripted_setup(void **state);
int scripted_teardown(void **state);
#define SCRIPTED_TEST(name) cmocka_unit_test_setup_teardown(name, scripted_setup, scripted_teardown)

enum drop scripted_say(struct fake_host *host, const char *client, enum direction direction,
                       const char *text);
/* What has left by this exit since the last call, each with a space after it. */
const char *scripted_heard(struct fake_host *host, enum fake_exit exit);
/* Puts the route on this link in one direction. */
void scripted_link(struct fake_host *host, enum direction direction, const char *text);
