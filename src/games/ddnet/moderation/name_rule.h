/* How DDNet spells a name: what it trims and cuts, and how it numbers one that is taken. */
#pragma once

#include "moderation/names.h"

extern const struct name_rule ddnet_name_rule;
