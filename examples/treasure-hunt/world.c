#include "world.h"

#include <stdlib.h>

/* Players start near the middle, where they can see each other. */
enum { START_SIZE = 8 };

int roll(uint64_t *dice, int sides)
{
    *dice = *dice * 6364136223846793005U + 1442695040888963407U;
    return (int)(*dice >> 33) % sides;
}

int spot_distance(struct spot a, struct spot b)
{
    return abs(a.x - b.x) + abs(a.y - b.y);
}

struct spot spot_step(struct spot from, enum direction direction)
{
    struct spot to = {
        from.x + (direction == EAST) - (direction == WEST),
        from.y + (direction == SOUTH) - (direction == NORTH),
    };

    return to.x >= 0 && to.x < MAP_SIZE && to.y >= 0 && to.y < MAP_SIZE ? to : from;
}

static int treasure_at(const struct world *world, struct spot spot)
{
    for (int i = 0; i < TREASURES; i++)
        if (spot_distance(world->treasures[i], spot) == 0)
            return i;
    return -1;
}

static bool is_occupied(const struct world *world, struct spot spot)
{
    for (int i = 0; i < PLAYERS; i++)
        if (world->players[i].present && spot_distance(world->players[i].at, spot) == 0)
            return true;
    return false;
}

/* An empty spot in a square of this size in the middle of the map. */
static struct spot empty_spot(const struct world *world, int size, uint64_t *dice)
{
    struct spot spot;

    do {
        spot.x = (MAP_SIZE - size) / 2 + roll(dice, size);
        spot.y = (MAP_SIZE - size) / 2 + roll(dice, size);
    } while (is_occupied(world, spot) || treasure_at(world, spot) >= 0);
    return spot;
}

void world_init(struct world *world, uint64_t *dice)
{
    *world = (struct world){ 0 };
    for (int i = 0; i < TREASURES; i++)
        world->treasures[i] = empty_spot(world, MAP_SIZE, dice);
}

bool world_move(struct world *world, int player, enum direction direction)
{
    struct spot to = spot_step(world->players[player].at, direction);

    if (is_occupied(world, to))
        return false;
    world->players[player].at = to;
    return true;
}

void world_apply(struct world *world, struct event event)
{
    if (event.kind == PICKED_UP) {
        world->players[event.player].score++;
        world->treasures[event.treasure] = event.spot;
    } else {
        world->players[event.player] = (struct player){ event.kind == JOINED, event.spot, 0 };
    }
}

struct spot world_nearest_treasure(const struct world *world, struct spot from)
{
    struct spot nearest = world->treasures[0];

    for (int i = 1; i < TREASURES; i++)
        if (spot_distance(from, world->treasures[i]) < spot_distance(from, nearest))
            nearest = world->treasures[i];
    return nearest;
}

struct event world_join(const struct world *world, int player, uint64_t *dice)
{
    return (struct event){ JOINED, player, 0, empty_spot(world, START_SIZE, dice) };
}

bool world_pick_up(const struct world *world, int player, uint64_t *dice, struct event *event)
{
    int treasure = treasure_at(world, world->players[player].at);

    if (treasure < 0)
        return false;
    *event = (struct event){ PICKED_UP, player, treasure, empty_spot(world, MAP_SIZE, dice) };
    return true;
}

bool world_bot_move(const struct world *world, int player, uint64_t *dice,
                    enum direction *direction)
{
    struct spot at = world->players[player].at;
    struct spot goal = world_nearest_treasure(world, at);
    int distance = spot_distance(at, goal);

    /* An odd step now and then gets it past whoever is in the way. */
    if (roll(dice, 12) == 0)
        *direction = (enum direction)roll(dice, DIRECTIONS);
    else if (distance == 0)
        return false;
    else if (roll(dice, distance) < abs(goal.x - at.x))
        *direction = goal.x < at.x ? WEST : EAST;
    else
        *direction = goal.y < at.y ? NORTH : SOUTH;
    return true;
}
