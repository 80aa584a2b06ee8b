/* Carries out commands, whoever they come from. For the control thread. */
#pragma once

#include "control/control.h"
#include "model/notice.h"

typedef void command_done(void *arg, const struct command *command,
                          const struct command_result *result);

/*
 * Logs what it did, and ends in `done` exactly once: before it returns, except for a move and
 * for what waits for other instances.
 */
void commands_submit(struct control *control, const struct command *command, command_done *done,
                     void *arg);
/* One that another instance passed on, and that must not be passed on again. */
void commands_take_shared(struct control *control, const struct command *command);
void commands_enforce(struct control *control, const struct sanction *sanction,
                      enum sanction_change change);

/* For a command that ends later, outside this file. */

/* With the players whom other instances saw, and the number of those that did not answer. */
void commands_run(struct control *control, const struct command *command,
                  const struct sighting *elsewhere, size_t silent, command_done *done, void *arg);
/* Every command ends here, done or not: it is logged, and `done` is called unless it is NULL. */
void commands_finish(struct control *control, const struct command *command,
                     const struct command_result *result, command_done *done, void *arg);
/* Sets the result's status and error. */
#define commands_fail(result, why, ...)                                                            \
    ((result)->status = (why), error_set(&(result)->error, __VA_ARGS__))
void commands_fail_no_session(struct command_result *result, const struct selector *target);
