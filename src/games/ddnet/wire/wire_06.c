#include "games/ddnet/wire/layout_macros.h"
#include "games/ddnet/wire/wire.h"

/* clang-format off */
#define PLAYER_INFO STRING("name"), STRING("clan"), INT("country"), STRING("skin"), \
    INT("custom_color"), INT("color_body"), INT("color_feet")

static const struct ddnet_layout layouts[] = {
    { "INFO", 1, { STRING("version"), SECRET("password") } },
    { "MAP_CHANGE", 2, { STRING("map"), CRC("crc"), INT("size") } },
    { "MAP_DATA", 3 },
    { "CON_READY", 4 },
    { "SNAP", 5 },
    { "SNAPEMPTY", 6 },
    { "SNAPSINGLE", 7 },
    { "SNAPSMALL", 8 },
    { "INPUTTIMING", 9, { INT("tick"), INT("time_left") } },
    { "RCON_AUTH_STATUS", 10, { INT("authed"), INT("command_list") } },
    { "RCON_LINE", 11, { TEXT("text") } },
    { "READY", 14 },
    { "ENTERGAME", 15 },
    { "INPUT", 16, { INT("acked"), INT("tick"), INT("size"), INTS("input") } },
    { "RCON_CMD", 17, { TEXT("text") } },
    { "RCON_AUTH", 18, { STRING("user"), SECRET("password") } },
    { "REQUEST_MAP_DATA", 19, { INT("index") } },
    { "PING", 22 },
    { "PING_REPLY", 23 },
    { "RCON_CMD_ADD", 25, { STRING("name"), STRING("help"), STRING("parameters") } },
    { "RCON_CMD_REM", 26, { STRING("name") } },
    { "SV_MOTD", 1, { TEXT("text") } },
    { "SV_BROADCAST", 2, { TEXT("text") } },
    { "SV_CHAT", 3, { INT("team"), INT("id"), TEXT("text") } },
    { "SV_KILLMSG", 4 },
    { "SV_SOUNDGLOBAL", 5 },
    { "SV_TUNEPARAMS", 6, { INTS("values") } },
    { "SV_READYTOENTER", 8 },
    { "SV_WEAPONPICKUP", 9 },
    { "SV_EMOTICON", 10 },
    { "SV_VOTECLEAROPTIONS", 11 },
    { "SV_VOTEOPTIONLISTADD", 12 },
    { "SV_VOTEOPTIONADD", 13 },
    { "SV_VOTEOPTIONREMOVE", 14 },
    { "SV_VOTESET", 15, { INT("timeout"), STRING("description"), TEXT("reason") } },
    { "SV_VOTESTATUS", 16 },
    { "CL_SAY", 17, { INT("team"), TEXT("text") } },
    { "CL_SETTEAM", 18, { INT("team") } },
    { "CL_SETSPECTATORMODE", 19, { INT("id") } },
    { "CL_STARTINFO", 20, { PLAYER_INFO } },
    { "CL_CHANGEINFO", 21, { PLAYER_INFO } },
    { "CL_KILL", 22 },
    { "CL_EMOTICON", 23 },
    { "CL_VOTE", 24 },
    { "CL_CALLVOTE", 25, { STRING("type"), STRING("value"), TEXT("reason") } },
    { "CL_ISDDNETLEGACY", 26, { INT("version") } },
    { "SV_DDRACETIMELEGACY", 27 },
    { "SV_RECORDLEGACY", 28 },
    { "SV_TEAMSSTATELEGACY", 30 },
    { "CL_SHOWOTHERSLEGACY", 31 },
};

const struct ddnet_layout ddnet_extended_layouts[] = {
    { "clientver@ddnet.tw", 0, { UUID("connection"), INT("version"), STRING("description") } },
    { "redirect@ddnet.org", 0, { INT("port") } },
    { "map-details@ddnet.tw", 0, { STRING("map"), SHA256("sha256"), CRC("crc"), INT("size") } },
    { "server-alert@netmsg.ddnet.org", 0, { TEXT("text") } },
    { "moderator-alert@netmsg.ddnet.org", 0, { TEXT("text") } },
    { NULL },
};
/* clang-format on */

static const uint8_t item_sizes[] = { 0,  10, 6, 5, 4, 3, 8, 4, 15, 22, 5,
                                      17, 3,  2, 2, 2, 2, 3, 3, 3,  3 };

const struct ddnet_wire ddnet_wire_06 = {
    .index = 0,
    .flag_compressed = 0x80,
    .flag_resend = 0x40,
    .flag_control = 0x10,
    .header_bytes = 3,
    .trailer_bytes = 4,
    .chunk_size_bits = 4,
    /* Old peers take three bytes less than new ones send. */
    .datagram_write_max = 1397,
    .reason_max = 255,
    .layouts = layouts,
    .layout_count = ARRAY_LEN(layouts),
    .item_sizes = item_sizes,
    .item_size_count = ARRAY_LEN(item_sizes),
    .input_shows_spectating = true,
    .timeout_reclaims_slot = true,
};
