/* Enemy Territory, Quake 3 and their kin. */
#pragma once

#include "games/protocol.h"

extern const struct protocol idtech3_protocol;
