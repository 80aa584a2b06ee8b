/* DDNet 0.6: rules, the hub, moderation and unique names. */
#pragma once

#include "games/protocol.h"

/* Lets other games, 0.7 and tokenless connections pass untouched. */
extern const struct protocol ddnet_auto_protocol;
/* Turns them away, since they would get round rules and mutes. */
extern const struct protocol ddnet_strict_protocol;
