#include "games/ddnet/wire/message_table.h"

#include "base/parse.h"

#include <math.h>
#include <strings.h>

/* clang-format off */
#define SYSTEM true
#define GAME false
#define BY_CLIENT { [UP] = true }
#define BY_SERVER { [DOWN] = true }
#define BY_BOTH { true, true }

static const struct ddnet_message_type message_types[] = {
    [DDNET_UNKNOWN] = { "UNKNOWN" },
    [DDNET_INFO] = { "INFO", SYSTEM, BY_CLIENT },
    [DDNET_MAP_CHANGE] = { "MAP_CHANGE", SYSTEM, BY_SERVER },
    [DDNET_CON_READY] = { "CON_READY", SYSTEM, BY_SERVER },
    [DDNET_SNAP] = { "SNAP", SYSTEM, BY_SERVER },
    [DDNET_SNAPEMPTY] = { "SNAPEMPTY", SYSTEM, BY_SERVER },
    [DDNET_SNAPSINGLE] = { "SNAPSINGLE", SYSTEM, BY_SERVER },
    [DDNET_INPUTTIMING] = { "INPUTTIMING", SYSTEM, BY_SERVER },
    [DDNET_RCON_AUTH_STATUS] = { "RCON_AUTH_STATUS", SYSTEM, BY_SERVER },
    [DDNET_RCON_LINE] = { "RCON_LINE", SYSTEM, BY_SERVER },
    [DDNET_READY] = { "READY", SYSTEM, BY_CLIENT },
    [DDNET_ENTERGAME] = { "ENTERGAME", SYSTEM, BY_CLIENT },
    [DDNET_INPUT] = { "INPUT", SYSTEM, BY_CLIENT },
    [DDNET_RCON_CMD] = { "RCON_CMD", SYSTEM, BY_CLIENT },
    [DDNET_RCON_AUTH] = { "RCON_AUTH", SYSTEM, BY_CLIENT },
    [DDNET_RCON_CMD_ADD] = { "RCON_CMD_ADD", SYSTEM, BY_SERVER },
    [DDNET_RCON_CMD_REM] = { "RCON_CMD_REM", SYSTEM, BY_SERVER },
    [DDNET_CLIENTVER] = { "clientver@ddnet.tw", SYSTEM, BY_CLIENT },
    [DDNET_REDIRECT] = { "redirect@ddnet.org", SYSTEM, BY_SERVER },
    [DDNET_CAPABILITIES] = { "capabilities@ddnet.tw", SYSTEM, BY_SERVER },
    [DDNET_SV_MOTD] = { "SV_MOTD", GAME, BY_SERVER },
    [DDNET_SV_BROADCAST] = { "SV_BROADCAST", GAME, BY_SERVER },
    [DDNET_SV_CHAT] = { "SV_CHAT", GAME, BY_SERVER },
    [DDNET_SV_KILLMSG] = { "SV_KILLMSG", GAME, BY_SERVER },
    [DDNET_SV_TUNEPARAMS] = { "SV_TUNEPARAMS", GAME, BY_SERVER },
    [DDNET_SV_READYTOENTER] = { "SV_READYTOENTER", GAME, BY_SERVER },
    [DDNET_CL_SAY] = { "CL_SAY", GAME, BY_CLIENT },
    [DDNET_CL_SETTEAM] = { "CL_SETTEAM", GAME, BY_CLIENT },
    [DDNET_CL_SETSPECTATORMODE] = { "CL_SETSPECTATORMODE", GAME, BY_CLIENT },
    [DDNET_CL_STARTINFO] = { "CL_STARTINFO", GAME, BY_CLIENT },
    [DDNET_CL_CHANGEINFO] = { "CL_CHANGEINFO", GAME, BY_CLIENT },
    [DDNET_CL_CALLVOTE] = { "CL_CALLVOTE", GAME, BY_CLIENT },
    [DDNET_CL_ISDDNETLEGACY] = { "CL_ISDDNETLEGACY", GAME, BY_CLIENT },
    [DDNET_RCON_AUTH_ON] = { "RCON_AUTH_ON", SYSTEM, BY_SERVER },
    [DDNET_RCON_AUTH_OFF] = { "RCON_AUTH_OFF", SYSTEM, BY_SERVER },
    [DDNET_SV_TEAM] = { "SV_TEAM", GAME, BY_SERVER },
    [DDNET_SV_CLIENTINFO] = { "SV_CLIENTINFO", GAME, BY_SERVER },
    [DDNET_CL_SKINCHANGE] = { "CL_SKINCHANGE", GAME, BY_CLIENT },
    [DDNET_CL_COMMAND] = { "CL_COMMAND", GAME, BY_CLIENT },

    { "MAP_DATA", SYSTEM, BY_SERVER },
    { "SNAPSMALL", SYSTEM, BY_SERVER },
    { "REQUEST_MAP_DATA", SYSTEM, BY_CLIENT },
    { "PING", SYSTEM, BY_BOTH },
    { "PING_REPLY", SYSTEM, BY_BOTH },
    { "SV_SOUNDGLOBAL", GAME, BY_SERVER },
    { "SV_WEAPONPICKUP", GAME, BY_SERVER },
    { "SV_EMOTICON", GAME, BY_SERVER },
    { "SV_VOTECLEAROPTIONS", GAME, BY_SERVER },
    { "SV_VOTEOPTIONLISTADD", GAME, BY_SERVER },
    { "SV_VOTEOPTIONADD", GAME, BY_SERVER },
    { "SV_VOTEOPTIONREMOVE", GAME, BY_SERVER },
    { "SV_VOTESET", GAME, BY_SERVER },
    { "SV_VOTESTATUS", GAME, BY_SERVER },
    { "CL_KILL", GAME, BY_CLIENT },
    { "CL_EMOTICON", GAME, BY_CLIENT },
    { "CL_VOTE", GAME, BY_CLIENT },
    { "SV_DDRACETIMELEGACY", GAME, BY_SERVER },
    { "SV_RECORDLEGACY", GAME, BY_SERVER },
    { "SV_TEAMSSTATELEGACY", GAME, BY_SERVER },
    { "CL_SHOWOTHERSLEGACY", GAME, BY_CLIENT },
    { "SERVERINFO", SYSTEM, BY_SERVER },
    { "SV_SERVERSETTINGS", GAME, BY_SERVER },
    { "SV_GAMEINFO", GAME, BY_SERVER },
    { "SV_CLIENTDROP", GAME, BY_SERVER },
    { "SV_GAMEMSG", GAME, BY_SERVER },
    { "SV_SKINCHANGE", GAME, BY_SERVER },
    { "SV_COMMANDINFO", GAME, BY_SERVER },
    { "SV_COMMANDINFOREMOVE", GAME, BY_SERVER },
    { "CL_READYCHANGE", GAME, BY_CLIENT },
    { "what-is@ddnet.tw", SYSTEM, BY_BOTH },
    { "it-is@ddnet.tw", SYSTEM, BY_BOTH },
    { "i-dont-know@ddnet.tw", SYSTEM, BY_BOTH },
    { "rcon-type@ddnet.tw", SYSTEM, BY_SERVER },
    { "map-details@ddnet.tw", SYSTEM, BY_SERVER },
    { "ping@ddnet.tw", SYSTEM, BY_BOTH },
    { "pong@ddnet.tw", SYSTEM, BY_BOTH },
    { "checksum-request@ddnet.tw", SYSTEM, BY_SERVER },
    { "checksum-response@ddnet.tw", SYSTEM, BY_CLIENT },
    { "checksum-error@ddnet.tw", SYSTEM, BY_CLIENT },
    { "rcon-cmd-group-start@ddnet.org", SYSTEM, BY_SERVER },
    { "rcon-cmd-group-end@ddnet.org", SYSTEM, BY_SERVER },
    { "map-reload@ddnet.org", SYSTEM, BY_SERVER },
    { "reconnect@ddnet.org", SYSTEM, BY_SERVER },
    { "sv-maplist-add@ddnet.org", SYSTEM, BY_SERVER },
    { "sv-maplist-start@ddnet.org", SYSTEM, BY_SERVER },
    { "sv-maplist-end@ddnet.org", SYSTEM, BY_SERVER },
    { "my-own-message@heinrich5991.de", GAME, BY_SERVER },
    { "show-distance@netmsg.ddnet.tw", GAME, BY_CLIENT },
    { "showothers@netmsg.ddnet.tw", GAME, BY_CLIENT },
    { "camera-info@netmsg.ddnet.org", GAME, BY_CLIENT },
    { "teamsstate@netmsg.ddnet.tw", GAME, BY_SERVER },
    { "ddrace-time@netmsg.ddnet.tw", GAME, BY_SERVER },
    { "record@netmsg.ddnet.tw", GAME, BY_SERVER },
    { "killmsgteam@netmsg.ddnet.tw", GAME, BY_SERVER },
    { "yourvote@netmsg.ddnet.org", GAME, BY_SERVER },
    { "racefinish@netmsg.ddnet.org", GAME, BY_SERVER },
    { "commandinfo@netmsg.ddnet.org", GAME, BY_SERVER },
    { "commandinfo-remove@netmsg.ddnet.org", GAME, BY_SERVER },
    { "sv-vote-option-group-start@netmsg.ddnet.org", GAME, BY_SERVER },
    { "sv-vote-option-group-end@netmsg.ddnet.org", GAME, BY_SERVER },
    { "sv-commandinfo-group-start@netmsg.ddnet.org", GAME, BY_SERVER },
    { "sv-commandinfo-group-end@netmsg.ddnet.org", GAME, BY_SERVER },
    { "change-info-cooldown@netmsg.ddnet.org", GAME, BY_SERVER },
    { "map-sound-global@netmsg.ddnet.org", GAME, BY_SERVER },
    { "preinput@netmsg.ddnet.org", GAME, BY_SERVER },
    { "save-code@netmsg.ddnet.org", GAME, BY_SERVER },
    { "server-alert@netmsg.ddnet.org", GAME, BY_SERVER },
    { "moderator-alert@netmsg.ddnet.org", GAME, BY_SERVER },
    { "enable-spectator-count@netmsg.ddnet.org", GAME, BY_CLIENT },
    { "map-info@netmsg.ddnet.org", GAME, BY_SERVER },
};
/* clang-format on */

_Static_assert(ARRAY_LEN(message_types) <= DDNET_KINDS_MAX, "a set of kinds has a bit for each");

/* In wire order, and in hundredths. */
static const struct tuning {
    const char *name;
    int32_t engine_default;
    int32_t ddrace_default;
    bool gets_zeroed;
} tunings[DDNET_TUNINGS] = {
    { "ground_control_speed", 1000, 1000 },
    { "ground_control_accel", 200, 200 },
    { "ground_friction", 50, 50 },
    { "ground_jump_impulse", 1320, 1320, .gets_zeroed = true },
    { "air_jump_impulse", 1200, 1200 },
    { "air_control_speed", 500, 500 },
    { "air_control_accel", 150, 150 },
    { "air_friction", 95, 95 },
    { "hook_length", 38000, 38000 },
    { "hook_fire_speed", 8000, 8000 },
    { "hook_drag_accel", 300, 300 },
    { "hook_drag_speed", 1500, 1500 },
    { "gravity", 50, 50 },
    { "velramp_start", 55000, 55000 },
    { "velramp_range", 200000, 200000 },
    { "velramp_curvature", 140, 140 },
    { "gun_curvature", 125, 0 },
    { "gun_speed", 220000, 140000 },
    { "gun_lifetime", 200, 200 },
    { "shotgun_curvature", 125, 0 },
    { "shotgun_speed", 275000, 50000 },
    { "shotgun_speeddiff", 80, 0 },
    { "shotgun_lifetime", 20, 20 },
    { "grenade_curvature", 700, 700 },
    { "grenade_speed", 100000, 100000 },
    { "grenade_lifetime", 200, 200 },
    { "laser_reach", 80000, 80000 },
    { "laser_bounce_delay", 15000, 15000 },
    { "laser_bounce_num", 100000, 100000 },
    { "laser_bounce_cost", 0, 0 },
    { "laser_damage", 500, 500 },
    { "player_collision", 100, 100, .gets_zeroed = true },
    { "player_hooking", 100, 100, .gets_zeroed = true },
    { "jetpack_strength", 40000, 40000, .gets_zeroed = true },
    { "shotgun_strength", 1000, 1000 },
    { "explosion_strength", 600, 600 },
    { "hammer_strength", 100, 100, .gets_zeroed = true },
    { "hook_duration", 125, 125 },
    { "hammer_fire_delay", 12500, 12500 },
    { "gun_fire_delay", 12500, 12500 },
    { "shotgun_fire_delay", 50000, 50000 },
    { "grenade_fire_delay", 50000, 50000 },
    { "laser_fire_delay", 80000, 80000 },
    { "ninja_fire_delay", 80000, 80000 },
    { "hammer_hit_fire_delay", 32000, 32000 },
    { "ground_elasticity_x", 0, 0 },
    { "ground_elasticity_y", 0, 0 },
};

unsigned ddnet_message_count(void)
{
    return ARRAY_LEN(message_types);
}

const struct ddnet_message_type *ddnet_message_type(unsigned kind)
{
    return &message_types[kind < ARRAY_LEN(message_types) ? kind : DDNET_UNKNOWN];
}

const char *ddnet_message_name(unsigned kind)
{
    return ddnet_message_type(kind)->name;
}

static bool unknown(const char *what, const struct nearest *nearest, const char *examples,
                    struct error *err)
{
    if (nearest->best)
        return error_set(err, "unknown %s \"%s\" (did you mean \"%s\"?)", what, nearest->typed,
                         nearest->best);
    return error_set(err, "unknown %s \"%s\" (use a name such as %s)", what, nearest->typed,
                     examples);
}

bool ddnet_message_parse(const char *name, unsigned *kind, struct error *err)
{
    struct nearest nearest = { .typed = name };

    for (*kind = DDNET_UNKNOWN + 1; *kind < ARRAY_LEN(message_types); ++*kind) {
        if (strcasecmp(name, message_types[*kind].name) == 0)
            return true;
        nearest_offer(&nearest, message_types[*kind].name);
    }
    *kind = DDNET_UNKNOWN;
    return unknown("message", &nearest, "sv_chat, cl_say or redirect@ddnet.org", err);
}

bool ddnet_message_travels(unsigned kind, enum direction direction)
{
    return ddnet_message_type(kind)->travels[direction];
}

const char *ddnet_tuning_name(unsigned index)
{
    return index < DDNET_TUNINGS ? tunings[index].name : NULL;
}

bool ddnet_tuning_parse(const char *name, unsigned *index, struct error *err)
{
    struct nearest nearest = { .typed = name };

    for (*index = 0; *index < DDNET_TUNINGS; ++*index) {
        if (strcasecmp(name, tunings[*index].name) == 0)
            return true;
        nearest_offer(&nearest, tunings[*index].name);
    }
    *index = 0;
    return unknown("tuning", &nearest, "ground_control_speed or gravity", err);
}

bool ddnet_tuning_is_default(unsigned index, int32_t wire_value)
{
    return index < DDNET_TUNINGS && (wire_value == tunings[index].engine_default ||
                                     wire_value == tunings[index].ddrace_default);
}

bool ddnet_tuning_gets_zeroed(unsigned index)
{
    return index < DDNET_TUNINGS && tunings[index].gets_zeroed;
}

bool ddnet_tuning_to_wire(double value, int32_t *wire_value)
{
    bool fits = fabs(value) < INT32_MAX / 100 - 1; /* Not so for NaN. */
    /* Single precision on purpose: the game sends 0.53 as 52. */
    float hundredths = fits ? (float)value * 100.0f : 0;

    *wire_value = (int32_t)hundredths;
    return fits;
}
