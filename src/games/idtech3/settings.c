#include "games/idtech3/settings.h"

#include <string.h>

/* Quake 3 has no flatline: its servers send two more heartbeats, whose checks then fail. */
#define AS_QUAKE3 "QuakeArena-1", "QuakeArena-1", 2

static const struct game_profile profiles[GAMES] = {
    [GAME_ET] = { "EnemyTerritory-1", "ETFlatline-1", 1, .hears_disconnect = true,
                  .masters = { "etmaster.idsoftware.com:27950", "etmaster.net:27950",
                               "master.etlegacy.com:27950" } },
    [GAME_QUAKE3] = { AS_QUAKE3, .masters = { "master.quake3arena.com:27950",
                                              "directory.ioquake3.org:27950" } },
    [GAME_OPENARENA] = { AS_QUAKE3, .masters = { "dpmaster.deathmask.net:27950",
                                                 "master.ioquake3.org:27950" } },
    [GAME_RTCW] = { "Wolfenstein-1", "WolfFlatline-1", 1,
                    .masters = { "wolfmaster.idsoftware.com:27950", "master.iortcw.org:27950" } },
    [GAME_URBANTERROR] = { AS_QUAKE3, .masters = { "master.urbanterror.info:27900",
                                                   "master2.urbanterror.info:27900",
                                                   "master3.urbanterror.info:27900" } },
};

const struct game_profile *game_profile(enum idtech3_game game)
{
    return &profiles[game];
}

size_t game_masters(const struct idtech3_settings *spec, struct endpoint out[MASTERS_MAX])
{
    const char *const *names = profiles[spec->game].masters;
    struct error err;
    size_t count = 0;

    if (!spec->default_masters) {
        memcpy(out, spec->masters, spec->master_count * sizeof *out);
        return spec->master_count;
    }
    while (count < PROFILE_MASTERS_MAX && names[count] &&
           endpoint_parse(names[count], &out[count], &err))
        count++;
    return count;
}
