/* Longest texts, in bytes, without the NUL. */
#pragma once

enum {
    ROUTE_NAME_MAX = 63,
    INSTANCE_NAME_MAX = 63,
    PLAYER_NAME_MAX = 63,
    ACTOR_MAX = 127,
    LOGIN_MAX = 63,
    REASON_MAX = 255,
    SEARCH_MAX = 127,
};
