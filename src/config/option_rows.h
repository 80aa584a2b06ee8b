/* Private to src/config: others go through config/options.h. */
#pragma once

#include "options/option.h"

extern const struct option_table options_before_games, options_after_games;
