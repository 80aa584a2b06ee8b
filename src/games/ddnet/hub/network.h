/* How portals and fallbacks link the routes of a config. */
#pragma once

#include "games/game.h"

/* Checks the links, and gives each route the portals that lead away from it. */
bool ddnet_network_join(const struct route_set *set);
