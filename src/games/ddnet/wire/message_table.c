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
#define INT(name) { name, DDNET_FIELD_INT }
#define CRC(name) { name, DDNET_FIELD_CRC }
#define STRING(name) { name, DDNET_FIELD_STRING }
#define TEXT(name) { name, DDNET_FIELD_TEXT }
#define SECRET(name) { name, DDNET_FIELD_SECRET }
#define UUID(name) { name, DDNET_FIELD_UUID }
#define SHA256(name) { name, DDNET_FIELD_SHA256 }
#define INTS(name) { name, DDNET_FIELD_INTS }
#define PLAYER_INFO STRING("name"), STRING("clan"), INT("country"), STRING("skin"), \
    INT("custom_color"), INT("color_body"), INT("color_feet")

static const struct ddnet_message_type message_types[] = {
    [DDNET_UNKNOWN] = { "UNKNOWN" },
    [DDNET_INFO] = { "INFO", SYSTEM, 1, BY_CLIENT, { STRING("version"), SECRET("password") } },
    [DDNET_MAP_CHANGE] =
        { "MAP_CHANGE", SYSTEM, 2, BY_SERVER, { STRING("map"), CRC("crc"), INT("size") } },
    [DDNET_CON_READY] = { "CON_READY", SYSTEM, 4, BY_SERVER },
    [DDNET_SNAP] = { "SNAP", SYSTEM, 5, BY_SERVER },
    [DDNET_SNAPEMPTY] = { "SNAPEMPTY", SYSTEM, 6, BY_SERVER },
    [DDNET_SNAPSINGLE] = { "SNAPSINGLE", SYSTEM, 7, BY_SERVER },
    [DDNET_INPUTTIMING] =
        { "INPUTTIMING", SYSTEM, 9, BY_SERVER, { INT("tick"), INT("time_left") } },
    [DDNET_RCON_AUTH_STATUS] =
        { "RCON_AUTH_STATUS", SYSTEM, 10, BY_SERVER, { INT("authed"), INT("command_list") } },
    [DDNET_RCON_LINE] = { "RCON_LINE", SYSTEM, 11, BY_SERVER, { TEXT("text") } },
    [DDNET_READY] = { "READY", SYSTEM, 14, BY_CLIENT },
    [DDNET_ENTERGAME] = { "ENTERGAME", SYSTEM, 15, BY_CLIENT },
    [DDNET_INPUT] =
        { "INPUT", SYSTEM, 16, BY_CLIENT,
          { INT("acked"), INT("tick"), INT("size"), INTS("input") } },
    [DDNET_RCON_CMD] = { "RCON_CMD", SYSTEM, 17, BY_CLIENT, { TEXT("text") } },
    [DDNET_RCON_AUTH] =
        { "RCON_AUTH", SYSTEM, 18, BY_CLIENT, { STRING("user"), SECRET("password") } },
    [DDNET_RCON_CMD_ADD] =
        { "RCON_CMD_ADD", SYSTEM, 25, BY_SERVER,
          { STRING("name"), STRING("help"), STRING("parameters") } },
    [DDNET_RCON_CMD_REM] = { "RCON_CMD_REM", SYSTEM, 26, BY_SERVER, { STRING("name") } },
    [DDNET_CLIENTVER] =
        { "clientver@ddnet.tw", SYSTEM, 0, BY_CLIENT,
          { UUID("connection"), INT("version"), STRING("description") } },
    [DDNET_REDIRECT] = { "redirect@ddnet.org", SYSTEM, 0, BY_SERVER, { INT("port") } },
    [DDNET_SV_MOTD] = { "SV_MOTD", GAME, 1, BY_SERVER, { TEXT("text") } },
    [DDNET_SV_BROADCAST] = { "SV_BROADCAST", GAME, 2, BY_SERVER, { TEXT("text") } },
    [DDNET_SV_CHAT] = { "SV_CHAT", GAME, 3, BY_SERVER, { INT("team"), INT("id"), TEXT("text") } },
    [DDNET_SV_KILLMSG] = { "SV_KILLMSG", GAME, 4, BY_SERVER },
    [DDNET_SV_TUNEPARAMS] = { "SV_TUNEPARAMS", GAME, 6, BY_SERVER, { INTS("values") } },
    [DDNET_SV_READYTOENTER] = { "SV_READYTOENTER", GAME, 8, BY_SERVER },
    [DDNET_CL_SAY] = { "CL_SAY", GAME, 17, BY_CLIENT, { INT("team"), TEXT("text") } },
    [DDNET_CL_SETTEAM] = { "CL_SETTEAM", GAME, 18, BY_CLIENT, { INT("team") } },
    [DDNET_CL_SETSPECTATORMODE] = { "CL_SETSPECTATORMODE", GAME, 19, BY_CLIENT, { INT("id") } },
    [DDNET_CL_STARTINFO] = { "CL_STARTINFO", GAME, 20, BY_CLIENT, { PLAYER_INFO } },
    [DDNET_CL_CHANGEINFO] = { "CL_CHANGEINFO", GAME, 21, BY_CLIENT, { PLAYER_INFO } },
    [DDNET_CL_CALLVOTE] =
        { "CL_CALLVOTE", GAME, 25, BY_CLIENT, { STRING("type"), STRING("value"), TEXT("reason") } },
    [DDNET_CL_ISDDNETLEGACY] = { "CL_ISDDNETLEGACY", GAME, 26, BY_CLIENT, { INT("version") } },

    { "MAP_DATA", SYSTEM, 3, BY_SERVER },
    { "SNAPSMALL", SYSTEM, 8, BY_SERVER },
    { "REQUEST_MAP_DATA", SYSTEM, 19, BY_CLIENT, { INT("index") } },
    { "PING", SYSTEM, 22, BY_BOTH },
    { "PING_REPLY", SYSTEM, 23, BY_BOTH },
    { "SV_SOUNDGLOBAL", GAME, 5, BY_SERVER },
    { "SV_WEAPONPICKUP", GAME, 9, BY_SERVER },
    { "SV_EMOTICON", GAME, 10, BY_SERVER },
    { "SV_VOTECLEAROPTIONS", GAME, 11, BY_SERVER },
    { "SV_VOTEOPTIONLISTADD", GAME, 12, BY_SERVER },
    { "SV_VOTEOPTIONADD", GAME, 13, BY_SERVER },
    { "SV_VOTEOPTIONREMOVE", GAME, 14, BY_SERVER },
    { "SV_VOTESET", GAME, 15, BY_SERVER, { INT("timeout"), STRING("description"), TEXT("reason") } },
    { "SV_VOTESTATUS", GAME, 16, BY_SERVER },
    { "CL_KILL", GAME, 22, BY_CLIENT },
    { "CL_EMOTICON", GAME, 23, BY_CLIENT },
    { "CL_VOTE", GAME, 24, BY_CLIENT },
    { "SV_DDRACETIMELEGACY", GAME, 27, BY_SERVER },
    { "SV_RECORDLEGACY", GAME, 28, BY_SERVER },
    { "SV_TEAMSSTATELEGACY", GAME, 30, BY_SERVER },
    { "CL_SHOWOTHERSLEGACY", GAME, 31, BY_CLIENT },
    { "what-is@ddnet.tw", SYSTEM, 0, BY_BOTH },
    { "it-is@ddnet.tw", SYSTEM, 0, BY_BOTH },
    { "i-dont-know@ddnet.tw", SYSTEM, 0, BY_BOTH },
    { "rcon-type@ddnet.tw", SYSTEM, 0, BY_SERVER },
    { "map-details@ddnet.tw", SYSTEM, 0, BY_SERVER, { STRING("map"), SHA256("sha256"), CRC("crc"), INT("size") } },
    { "capabilities@ddnet.tw", SYSTEM, 0, BY_SERVER },
    { "ping@ddnet.tw", SYSTEM, 0, BY_BOTH },
    { "pong@ddnet.tw", SYSTEM, 0, BY_BOTH },
    { "checksum-request@ddnet.tw", SYSTEM, 0, BY_SERVER },
    { "checksum-response@ddnet.tw", SYSTEM, 0, BY_CLIENT },
    { "checksum-error@ddnet.tw", SYSTEM, 0, BY_CLIENT },
    { "rcon-cmd-group-start@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "rcon-cmd-group-end@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "map-reload@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "reconnect@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "sv-maplist-add@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "sv-maplist-start@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "sv-maplist-end@ddnet.org", SYSTEM, 0, BY_SERVER },
    { "my-own-message@heinrich5991.de", GAME, 0, BY_SERVER },
    { "show-distance@netmsg.ddnet.tw", GAME, 0, BY_CLIENT },
    { "showothers@netmsg.ddnet.tw", GAME, 0, BY_CLIENT },
    { "camera-info@netmsg.ddnet.org", GAME, 0, BY_CLIENT },
    { "teamsstate@netmsg.ddnet.tw", GAME, 0, BY_SERVER },
    { "ddrace-time@netmsg.ddnet.tw", GAME, 0, BY_SERVER },
    { "record@netmsg.ddnet.tw", GAME, 0, BY_SERVER },
    { "killmsgteam@netmsg.ddnet.tw", GAME, 0, BY_SERVER },
    { "yourvote@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "racefinish@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "commandinfo@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "commandinfo-remove@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "sv-vote-option-group-start@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "sv-vote-option-group-end@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "sv-commandinfo-group-start@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "sv-commandinfo-group-end@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "change-info-cooldown@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "map-sound-global@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "preinput@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "save-code@netmsg.ddnet.org", GAME, 0, BY_SERVER },
    { "server-alert@netmsg.ddnet.org", GAME, 0, BY_SERVER, { TEXT("text") } },
    { "moderator-alert@netmsg.ddnet.org", GAME, 0, BY_SERVER, { TEXT("text") } },
    { "enable-spectator-count@netmsg.ddnet.org", GAME, 0, BY_CLIENT },
    { "map-info@netmsg.ddnet.org", GAME, 0, BY_SERVER },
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

bool ddnet_message_has_text(unsigned kind)
{
    for (const struct ddnet_field *field = ddnet_message_type(kind)->fields; field->name; field++) {
        if (field->type == DDNET_FIELD_TEXT)
            return true;
    }
    return false;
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
