/*
 * The input scripts a conversation, its network, and the proxy's upgrades and crashes. Each line
 * must arrive once and in order.
 */
#include "fuzz.h"

#include "config/defaults.h"
#include "games/game.h"
#include "support/ddnet_chatter.h"

#include <stdlib.h>

/* So few that no late packet can be half a circle of sequence numbers behind. */
enum { STEPS_MAX = 200 };

enum step { SAY_UP, SAY_DOWN, FLUSH, RUN, SET_LOSS, SET_JITTER, SET_DUPLICATES, UPSET, STEPS };

static void rejoin(struct chatter *chatter)
{
    struct world *world = chatter->pair->world;

    /* With numbers this small, the game itself would take old packets for new ones. */
    for (struct flight *flight; (flight = world->flights); free(flight))
        world->flights = flight->next;
    if (!chatter_verify(chatter, false))
        abort();
    pair_rejoin(chatter->pair);
}

static void take_step(struct chatter *chatter, enum step step, unsigned value)
{
    struct world *world = chatter->pair->world;

    if (step == SAY_UP || step == SAY_DOWN)
        chatter_say(chatter, step == SAY_UP ? UP : DOWN, value % CHATTER_KINDS, value / 16 * 900);
    else if (step == FLUSH)
        ddnet_peer_flush(&chatter->pair->ends[value % DIRECTIONS], world->host->now_ns);
    else if (step == RUN)
        world_run(world, 20 * (value % 4));
    else if (step == SET_LOSS)
        world->loss_percent = 4 * value;
    else if (step == SET_JITTER)
        world->jitter_ns = NS_PER_MS * value * value;
    else if (step == SET_DUPLICATES)
        world->duplicate_percent = value;
    else if (value == 0)
        rejoin(chatter);
    else if (value % 4 == 1)
        fake_upgrade(world->host);
    else if (value % 4 == 2)
        chatter_crash(chatter);
    world_deliver(world);
}

static void play(const struct ddnet_wire *wire, const uint8_t *data, size_t size)
{
    struct world *world = world_new(route_spec_new(&auto_game));
    struct chatter chatter = { world_connect_over(world, "192.0.2.1:5000", wire) };

    chatter_add_rules(world);
    if (size % 2)
        world_offload(world, size % 64 * NS_PER_MS);
    for (size_t i = 0; i < MIN(size, STEPS_MAX); i++)
        take_step(&chatter, data[i] % STEPS, data[i] / STEPS);
    world->loss_percent = 0;
    world->jitter_ns = 0;
    world_run(world, 1000);
    if (!chatter_settle(&chatter) || !chatter_verify(&chatter, true))
        abort();
    world_free(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play(&ddnet_wire_06, data, size);
    play(&ddnet_wire_07, data, size);
    return 0;
}
