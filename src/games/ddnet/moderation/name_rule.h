/* How DDNet spells a name: what it trims, which look alike, and how it numbers one. */
#pragma once

#include "moderation/names.h"

extern const struct name_rule ddnet_name_rule;

/* The bytes of blanks that DDNet skips before a name, and before most other strings. */
size_t ddnet_leading_blanks(const char *text);
