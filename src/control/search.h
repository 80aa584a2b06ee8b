/* The commands that look for players or sanctions, and change nothing. For the control thread. */
#pragma once

#include "control/control.h"

/* Each leaves its list in the result, for the caller to free. */
void search_players(struct control *control, const struct command *command,
                    struct command_result *result);
void search_sanctions(struct control *control, const struct command *command,
                      struct command_result *result);
