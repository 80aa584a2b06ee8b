/* The protocol `auto`: the games are asked in turn whose each new client is. */
#pragma once

#include "games/protocol.h"

const struct protocol *auto_protocol(void);
