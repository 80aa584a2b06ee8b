/* A [[rule]]'s `action`, and whether it suits the rest of the rule. */
#pragma once

#include "games/ddnet/rules/reading.h"

/* After all the other keys. */
bool rule_read_action(const struct reading *r);
