/* DDNet 0.6 and Teeworlds 0.7: rules, the hub, moderation and unique names. */
#pragma once

#include "games/dissector.h"
#include "games/protocol.h"

/* Of a connection with a token. */
enum {
    DDNET_PLAYER_ABILITIES =
        ABILITY_MOVE | ABILITY_MUTE | ABILITY_NAMES | ABILITY_DISCONNECT | ABILITY_MESSAGES
};

/*
 * Under `auto` it lets other games and tokenless connections pass untouched. Asked for by name it
 * turns them away, since they would get round rules and mutes, and 0.7 too unless that is allowed.
 */
extern const struct protocol ddnet_protocol;
extern const struct dissector ddnet_dissector;
