/* Prints --help. Private to the flag parser. */
#pragma once

#include "cli/flags/flags.h"

/* `mode` is NULL for a command without a config. Fails only for lack of memory. */
bool flags_print_help(const struct usage *usage, const enum config_mode *mode);
