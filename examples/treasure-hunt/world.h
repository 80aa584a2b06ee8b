/* The rules of the game, which know nothing of a network. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAP_SIZE = 100, TREASURES = 80, PLAYERS = 12 };

/* In the order of the keys W, A, S and D. */
enum direction { NORTH, WEST, SOUTH, EAST, DIRECTIONS };

struct spot {
    int x;
    int y;
};

struct player {
    bool present;
    struct spot at;
    uint32_t score;
};

struct world {
    struct player players[PLAYERS];
    struct spot treasures[TREASURES];
};

enum event_kind { JOINED, LEFT, PICKED_UP, EVENT_KINDS };

/* Something that happens once. Whoever misses it is wrong from then on. */
struct event {
    enum event_kind kind;
    int player;
    int treasure;
    struct spot spot; /* Where the player starts, or where the treasure is hidden anew. */
};

/* A number from 0 to sides - 1. The same dice give the same numbers. */
int roll(uint64_t *dice, int sides);

int spot_distance(struct spot a, struct spot b);
/* One step on, except at the edge of the map. */
struct spot spot_step(struct spot from, enum direction direction);

void world_init(struct world *world, uint64_t *dice);
/* False if the edge or another player is in the way. */
bool world_move(struct world *world, int player, enum direction direction);
void world_apply(struct world *world, struct event event);
struct spot world_nearest_treasure(const struct world *world, struct spot from);

/* These two only describe the event; world_apply() makes it happen. */
struct event world_join(const struct world *world, int player, uint64_t *dice);
/* False unless the player stands on a treasure. */
bool world_pick_up(const struct world *world, int player, uint64_t *dice, struct event *event);

/* A bot's next move. False if it would rather wait. */
bool world_bot_move(const struct world *world, int player, uint64_t *dice,
                    enum direction *direction);
