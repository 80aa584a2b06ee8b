/*
 * Carrying the control thread, the store and the relay over into another process.
 *
 *     the old one:  control_park(), control_save(), and control_unpark() if it is to carry on
 *     the new one:  control_new(), control_restore(), control_start(), control_resume()
 */
#pragma once

#include "control/control.h"

/* Whether nothing is under way that would have to be cut short: a move, a lookup, a request. */
bool control_is_settled(struct control *control);
/* Cuts those short. Whoever waits for one is told that it failed. */
void control_settle(struct control *control);
/* Parks the workers, and deals with all that they have queued. That may unsettle it again. */
void control_park(struct control *control);
void control_unpark(struct control *control);
/* PART_STORE, PART_CONTROL and PART_RELAY. */
void control_save(struct control *control, struct checkpoint *checkpoint);

/* These two do nothing without a checkpoint. Between them, no other part of it may be entered. */
bool control_restore(struct control *control, struct error *err);
/* The workers run again even if it returns false, which says that a route has lost its state. */
bool control_resume(struct control *control, struct error *err);
