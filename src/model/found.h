/* Where the players with some name are. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"

enum { FOUND_PLAYERS_MAX = 100 };

struct found_player {
    char name[PLAYER_NAME_MAX + 1];
    char instance[INSTANCE_NAME_MAX + 1];
    char route[ROUTE_NAME_MAX + 1]; /* Empty if its instance does not tell. */
    struct addr client;
    uint64_t session_id; /* 0 on another instance. */
};

struct found_players {
    struct found_player items[FOUND_PLAYERS_MAX]; /* Whole names first, and then by name. */
    size_t count;
    size_t left_out;
    bool cut_off; /* From NATS, so that what it says of other instances may be out of date. */
};
