/* What commands leave in the history, and a console's search of it. */
#pragma once

#include "control/control.h"

/* Before a command runs: sets its `found`, as a session that was kicked cannot be asked. */
void history_prepare_command(struct control *control, struct command *command);
/* For any command that has ended. It keeps those that kicked, banned, muted, moved or lifted. */
void history_note_command(struct control *control, const struct command *command,
                          const struct command_result *result);
/* Carries out COMMAND_HISTORY. The caller frees result->history. */
void history_run_search(struct control *control, const struct command *command,
                        struct command_result *result);
