/* Enemy Territory, Quake 3 and their kin. */
#pragma once

#include "games/dissector.h"
#include "games/protocol.h"

extern const struct protocol idtech3_protocol;
extern const struct dissector idtech3_dissector;
