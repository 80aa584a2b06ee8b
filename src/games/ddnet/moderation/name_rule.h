/* How DDNet spells a name: what it trims and cuts, and how it numbers one that is taken. */
#pragma once

#include "moderation/names.h"

/* The name that the server would try first. Bytes that are not UTF-8 are left out. */
void name_trim(char out[GAME_NAME_MAX + 1], const char *wanted);
/* "(number)name", cut and trimmed so that the server leaves it alone. */
void name_number(char out[GAME_NAME_MAX + 1], const char *trimmed, uint32_t number);
/* Whether the server would let anyone have it. */
bool name_is_allowed(const char *trimmed);
