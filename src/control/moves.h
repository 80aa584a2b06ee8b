/* Moves players to another route, once its server has answered a probe. For the control thread. */
#pragma once

#include "control/commands.h"

/* `begun` is the result so far. */
void moves_begin(struct control *control, const struct command *command,
                 const struct command_result *begun, command_done *done, void *arg);
void moves_on_probe(struct control *control, uint64_t route_id, bool answers);
/* Fails the moves that have waited too long, or all of them. */
void moves_expire(struct control *control, bool all);
