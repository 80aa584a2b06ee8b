/*
 * Game packets from senders that the server has not vouched for. Any six bytes look like one, yet
 * some must pass: after a restart of midlane they are all that a player sends. So a few pass as
 * they come, and beyond those only senders who count upwards under one qport, as a client does.
 */
#pragma once

#include "base/limiter.h"
#include "model/traffic.h"

enum {
    STRAYS_BURST = 512,
    /* At 50,000 datagrams a second, a sender is remembered for about 80 ms. */
    STRAYS_REMEMBERED = 4096,
};

struct stray {
    uint32_t sender; /* A hash of its address and qport. */
    uint32_t sequence;
};

/* Start it zeroed, but for the key. */
struct strays {
    uint64_t key; /* Random. */
    struct bucket any;
    struct bucket counting;
    struct stray last[STRAYS_REMEMBERED];
};

/* DROP_NONE if the datagram may go to the server. */
enum drop strays_check(struct strays *strays, const struct addr *sender, const uint8_t *data,
                       size_t len, uint64_t now_ns);
