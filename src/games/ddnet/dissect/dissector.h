#pragma once

#include "games/dissector.h"

extern const struct dissector ddnet_dissector;
