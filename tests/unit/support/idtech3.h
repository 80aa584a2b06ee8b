/* An id Tech 3 route on the fake host, with a server and clients that the test plays. */
#pragma once

#include "games/idtech3/packet.h"
#include "support/fake_host.h"

#define Q3_MASTER "198.51.100.1:27950"
#define Q3_INFO "\\hostname\\test\\clients\\0"

/* With one master, Q3_MASTER. */
struct route_spec *q3_spec(void);
/* Opens the route and lets its first probe succeed after rtt_ms. Nothing sent is left to take. */
struct fake_host *q3_start(struct route_spec *spec, uint64_t rtt_ms);
/* For cmocka: q3_start() with q3_spec() and a round trip of 40 ms. */
int q3_setup(void **state);
int q3_teardown(void **state);

/* A connectionless datagram; the marker is added. */
enum drop q3_say(struct fake_host *host, const char *client, enum direction direction,
                 const char *format, ...) PRINTF_LIKE(4);
/* A sequenced datagram. */
enum drop q3_play(struct fake_host *host, const char *client, enum direction direction,
                  uint16_t qport);
/* The whole handshake. Returns the fate of the connect, which the server accepts if it gets it. */
enum drop q3_join(struct fake_host *host, const char *client, uint16_t qport);
/* Answers the oldest question to the server with its challenge and `body`. False if none waits. */
bool q3_serve(struct fake_host *host, const char *body);
/* The next datagram by this exit, without its marker; "" if there is none. */
const char *q3_take(struct fake_host *host, enum fake_exit exit);
