/* DDNet's messages and tuning parameters by name: what a config file and the inspector spell. */
#pragma once

#include "base/common.h"
#include "base/error.h"
#include "model/traffic.h"

/*
 * Our own numbers for messages, which `struct rule.message` holds; they are not the wire's. Only
 * those that code refers to are named. The others follow, below ddnet_message_count().
 */
enum ddnet_message_kind {
    DDNET_UNKNOWN,
    DDNET_INFO,
    DDNET_MAP_CHANGE,
    DDNET_CON_READY,
    DDNET_SNAP,
    DDNET_SNAPEMPTY,
    DDNET_SNAPSINGLE,
    DDNET_INPUTTIMING,
    DDNET_RCON_AUTH_STATUS,
    DDNET_RCON_LINE,
    DDNET_READY,
    DDNET_ENTERGAME,
    DDNET_INPUT,
    DDNET_RCON_CMD,
    DDNET_RCON_AUTH,
    DDNET_RCON_CMD_ADD,
    DDNET_RCON_CMD_REM,
    DDNET_CLIENTVER,
    DDNET_REDIRECT,
    DDNET_CAPABILITIES,
    DDNET_SV_MOTD,
    DDNET_SV_BROADCAST,
    DDNET_SV_CHAT,
    DDNET_SV_KILLMSG,
    DDNET_SV_TUNEPARAMS,
    DDNET_SV_READYTOENTER,
    DDNET_CL_SAY,
    DDNET_CL_SETTEAM,
    DDNET_CL_SETSPECTATORMODE,
    DDNET_CL_STARTINFO,
    DDNET_CL_CHANGEINFO,
    DDNET_CL_CALLVOTE,
    DDNET_CL_ISDDNETLEGACY,
    DDNET_RCON_AUTH_ON,
    DDNET_RCON_AUTH_OFF,
    DDNET_SV_TEAM,
    DDNET_SV_CLIENTINFO,
    DDNET_CL_SKINCHANGE,
    DDNET_CL_COMMAND,
};

enum { DDNET_KINDS_MAX = 128, DDNET_FIELDS_MAX = 7, DDNET_TUNINGS = 47 };

enum ddnet_field_type {
    DDNET_FIELD_INT,
    DDNET_FIELD_CRC, /* An integer that people read as eight hex digits. */
    DDNET_FIELD_STRING,
    DDNET_FIELD_TEXT,   /* The one string that rules match and replace. */
    DDNET_FIELD_SECRET, /* A password. */
    DDNET_FIELD_UUID,   /* 16 raw bytes. */
    DDNET_FIELD_SHA256, /* 32 raw bytes. */
    DDNET_FIELD_INTS,   /* Integers, to the end of the message. */
};

struct ddnet_field {
    const char *name; /* NULL ends the list. */
    enum ddnet_field_type type;
};

/* A kind of message, in whichever dialect. wire.h has each one's id and fields. */
struct ddnet_message_type {
    const char *name; /* "SV_CHAT", or for an extended message what its UUID is made from. */
    bool system;
    bool travels[DIRECTIONS];
};

/* Messages are numbered from 1 up to, but not including, this. */
unsigned ddnet_message_count(void);
/* DDNET_UNKNOWN has a type too, named "UNKNOWN". */
const struct ddnet_message_type *ddnet_message_type(unsigned kind);
const char *ddnet_message_name(unsigned kind);
/* In any letter case. The error suggests the nearest name. */
bool ddnet_message_parse(const char *name, unsigned *kind, struct error *err);
bool ddnet_message_travels(unsigned kind, enum direction direction);

/* NULL from DDNET_TUNINGS on, which a newer server may reach. */
const char *ddnet_tuning_name(unsigned index);
/* In any letter case. The error suggests the nearest name. */
bool ddnet_tuning_parse(const char *name, unsigned *index, struct error *err);
/* Whether a server sends this value with no tuning set: the engine's default, or DDRace's. */
bool ddnet_tuning_is_default(unsigned index, int32_t wire_value);
/* Whether the server sets it to 0 by itself, for a player who is frozen, solo and the like. */
bool ddnet_tuning_gets_zeroed(unsigned index);
/* A value as the game sends it: hundredths, truncated as floats are. False if it does not fit. */
bool ddnet_tuning_to_wire(double value, int32_t *wire_value);
