/* DDNet 0.6: rules, the hub, moderation and unique names. */
#pragma once

#include "games/dissector.h"
#include "games/protocol.h"

/* Of a 0.6 connection with a token. */
enum {
    DDNET_PLAYER_ABILITIES =
        ABILITY_MOVE | ABILITY_MUTE | ABILITY_NAMES | ABILITY_DISCONNECT | ABILITY_MESSAGES
};

/*
 * Under `auto` it lets other games, 0.7 and tokenless connections pass untouched. Asked for by name
 * it turns them away, since they would get round rules and mutes.
 */
extern const struct protocol ddnet_protocol;
extern const struct dissector ddnet_dissector;
