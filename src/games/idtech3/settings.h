/* What id Tech 3's options set on a route. */
#pragma once

#include "games/game.h"

enum { MASTERS_MAX = 8, PROFILE_MASTERS_MAX = 3 };

/* The values are saved. */
enum idtech3_game { GAME_ET, GAME_QUAKE3, GAME_OPENARENA, GAME_RTCW, GAME_URBANTERROR, GAMES };

struct idtech3_settings {
    enum idtech3_game game;
    bool default_masters; /* The game's own, in place of the list. */
    struct endpoint masters[MASTERS_MAX];
    size_t master_count;
    uint64_t heartbeat_ns;
    struct cidr_list rcon_from;
    bool punkbuster;
    bool query_cache;
};

extern const struct game idtech3_game;

static inline struct idtech3_settings *idtech3_settings_of(const struct route_spec *route)
{
    return game_settings(&idtech3_game, route);
}

/* What differs between the games of the family. */
struct game_profile {
    const char *heartbeat_tag;
    const char *flatline_tag;
    unsigned flatline_count;
    bool hears_disconnect; /* Whether a client that gets no traffic obeys a bare "disconnect". */
    const char *masters[PROFILE_MASTERS_MAX]; /* As "host:port"; NULL after the last. */
};

const struct game_profile *game_profile(enum idtech3_game game);
/* The masters that a route is to tell. Returns their number. */
size_t game_masters(const struct idtech3_settings *spec, struct endpoint out[MASTERS_MAX]);
