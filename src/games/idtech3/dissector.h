#pragma once

#include "games/dissector.h"

extern const struct dissector idtech3_dissector;
