/* Whom, and whose sanctions, a command must leave alone. For the control thread. */
#pragma once

#include "control/control.h"
#include "model/notice.h"

/* Adds this instance's players at the command's target. Fails only for lack of memory. */
bool ranks_look(struct control *control, const struct command *command, struct sighting *seen);
void ranks_merge(struct sighting *seen, const struct sighting *more);

/* If these say no, they have failed the result with the reason. */

bool ranks_allow_hitting(const struct command *command, const struct sighting *seen,
                         struct command_result *result);
/* Notes in the result what its sanction is to replace, and gives that the floor it needs. */
bool ranks_allow_replacing(const struct sanctions *table, const struct span *range,
                           struct command_result *result);
/* Takes those of a higher level out of `found`, and says no if that leaves none. */
bool ranks_allow_lifting(const struct command *command, struct sanction found[], size_t *count,
                         struct command_result *result);
