/*
 * Before a kick, move, ban or mute that reaches all instances, asks the others whom it would hit;
 * after a kick or move, waits for what became of it there. For the control thread.
 */
#pragma once

#include "control/commands.h"
#include "control/roll.h"
#include "model/notice.h"

struct inquiries {
    struct roll roll;
    struct list before; /* Commands that have not run, in the order in which they must. */
    struct list after;
    size_t count;
};

void inquiries_init(struct inquiries *inquiries);

/* Takes over a command that has to wait, and later gives it to commands_run(). Or returns false. */
bool inquiries_hold_command(struct control *control, const struct command *command,
                            command_done *done, void *arg);
/* The same for its result here, which later goes to commands_finish() with the others' added. */
bool inquiries_hold_result(struct control *control, const struct command *command,
                           const struct command_result *result);
/* Tells the instance that passed a command on what became of it, if that one is waiting. */
void inquiries_report(struct control *control, const struct command *command,
                      const struct command_result *result);

void inquiries_take_notice(struct control *control, const struct notice *notice);
/* At the start, and once a second. */
void inquiries_tick(struct control *control);
/* Goes on without the answers that are missing. The second tells the others that it is gone. */
void inquiries_cut_short(struct control *control);
void inquiries_stop(struct control *control);
