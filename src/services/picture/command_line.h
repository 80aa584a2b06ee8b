/* How this process was started, as a command to paste. */
#pragma once

#include "base/common.h"

#include <jansson.h>

/*
 * Its words, without the values of flags that hold a secret. Unless `seed` is NULL, --netem-seed
 * joins them, after the command's name if there is one.
 */
json_t *command_line_json(bool has_command, const uint64_t *seed);
