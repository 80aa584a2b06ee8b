#include "base/json.h"
#include "games/idtech3/idtech3.h"
#include "games/idtech3/settings.h"
#include "options/types.h"

#include <string.h>
#include <strings.h>

#define SETTINGS_OF(field) CONTAINER_OF(field, struct idtech3_settings, masters)

static const char *const game_names[GAMES] = {
    [GAME_ET] = "et",     [GAME_QUAKE3] = "quake3",           [GAME_OPENARENA] = "openarena",
    [GAME_RTCW] = "rtcw", [GAME_URBANTERROR] = "urbanterror",
};

static const struct option_type type_game = { OPTION_CHOICES(game_names) };

static bool add_master(const char *text, void *field, struct error *err)
{
    struct idtech3_settings *idtech3 = SETTINGS_OF(field);
    struct endpoint master;

    if (strcasecmp(text, "none") == 0)
        return true;
    if (!endpoint_parse(text, &master, err))
        return false;
    for (size_t i = 0; i < idtech3->master_count; i++)
        if (endpoint_equal(&idtech3->masters[i], &master))
            return true;
    if (idtech3->master_count == MASTERS_MAX)
        return error_set(err, "\"%.100s\" is one master more than the limit of %d", text,
                         MASTERS_MAX);
    idtech3->masters[idtech3->master_count++] = master;
    return true;
}

static void clear_masters(void *field)
{
    struct idtech3_settings *idtech3 = SETTINGS_OF(field);

    idtech3->default_masters = false;
    idtech3->master_count = 0;
}

static json_t *show_masters(const void *field)
{
    const struct idtech3_settings *idtech3 = SETTINGS_OF(field);
    json_t *array;

    if (idtech3->default_masters)
        return json_null();
    array = json_array();
    for (size_t i = 0; i < idtech3->master_count; i++)
        array = json_appended(array, json_text(endpoint_text(&idtech3->masters[i]).text));
    return array;
}

static void init_masters(void *field)
{
    SETTINGS_OF(field)->default_masters = true;
}

static const struct option_type type_masters = { SHAPE_LIST, add_master, .init = init_masters,
                                                 .clear = clear_masters, .show = show_masters };

#define SETTING(member) GROUP_GAME, IN_SERVERS, SCOPE_ROUTE, GAME_SETTING(idtech3, member)

/* clang-format off */
static const struct option_row rows[] = {
    { "game", 0, "NAME", SETTING(game), &type_game,
      "Picks the heartbeat and the masters: et, quake3, openarena, rtcw or urbanterror", "et" },
    { "master", 0, "HOST:PORT", SETTING(masters), &type_masters,
      "Announce to these masters, or to none, in place of the game's own" },
    { "heartbeat_interval", 0, "SECONDS", SETTING(heartbeat_ns), &type_seconds,
      "How often to probe the server and announce it", "300" },
    { "rcon_from", 0, "CIDR", SETTING(rcon_from), &type_ranges,
      "Let rcon pass from these addresses" },
    { "no_punkbuster", 0, NULL, SETTING(punkbuster), &type_negated,
      "Drop PunkBuster's PB_ packets", "false" },
    { "no_query_cache", 0, NULL, SETTING(query_cache), &type_negated,
      "Forward getinfo and getstatus instead of answering them", "false" },
};
/* clang-format on */

static const struct option_default defaults[] = {
    { "listen", "0.0.0.0:27960" },
    { "timeout", "120" },
    { "max_sessions", "2048" },
    { NULL },
};

const struct game idtech3_game = {
    .name = "idtech3",
    .title = "id Tech 3",
    .protocol = &idtech3_protocol,
    .dissector = &idtech3_dissector,
    .abilities = ABILITY_PROBE,
    .mode = MODE_ET,
    .options = { rows, ARRAY_LEN(rows) },
    .settings_size = sizeof(struct idtech3_settings),
    .defaults = defaults,
};
