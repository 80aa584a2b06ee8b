/* The one list of games, in the order in which --help shows them and `auto` asks them. */
#include "games/game.h"

#define GAMES(ROW) ROW(ddnet) ROW(idtech3)

#define DECLARE(name) extern const struct game name##_game;
#define ADDRESS(name) &name##_game,

GAMES(DECLARE)

const struct game *const game_list[] = { &auto_game, &raw_game, GAMES(ADDRESS) NULL };
_Static_assert(ARRAY_LEN(game_list) <= GAMES_MAX + 1, "a route has room for every game's settings");
