/* What differs between the games of the family. */
#pragma once

#include "games/idtech3/settings.h"

enum { PROFILE_MASTERS_MAX = 3 };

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
