#include "support/ddnet_fixture.h"
#include "config/defaults.h"
#include "games/ddnet/settings.h"
#include "games/game.h"

int set_up_auto(void **state)
{
    *state = world_new(route_spec_new(&auto_game));
    return 0;
}

int set_up_strict(void **state)
{
    *state = world_new(route_spec_new(&ddnet_game));
    return 0;
}

int tear_down_world(void **state)
{
    world_free(*state);
    return 0;
}

void assert_left(struct world *world, enum fake_exit exit, const uint8_t *data, size_t len)
{
    const struct fake_datagram *datagram = fake_take(world->host, exit);

    assert_non_null(datagram);
    assert_int_equal(datagram->len, len);
    assert_memory_equal(datagram->data, data, len);
}

void assert_passes(struct world *world, const char *client, enum direction direction,
                   const uint8_t *data, size_t len)
{
    assert_int_equal(fake_deliver(world->host, client, direction, data, len), DROP_NONE);
    assert_left(world, (enum fake_exit)direction, data, len);
    assert_int_equal(fake_drain(world->host, FAKE_UP) + fake_drain(world->host, FAKE_DOWN), 0);
}

struct session_info describe_client(struct world *world, const char *client)
{
    struct session_info info = { .protocol = "raw" };

    world->host->shard->protocol->describe(&fake_session(world->host, client)->view, &info);
    return info;
}
