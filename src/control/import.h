/* Puts a list of bans in force. For the control thread. */
#pragma once

#include "control/control.h"
#include "moderation/ban_list.h"

/* Each counts CIDRs. */
struct import_tally {
    size_t added;
    size_t lengthened;
    size_t kept; /* In force already, for as long or longer. */
    size_t sessions;
};

/*
 * All or none, and one entry in the log and the history. `command` is a ban: it gives the route,
 * who asks, and the reason for those that have none.
 */
bool import_bans(struct control *control, const struct command *command,
                 const struct ban_list *list, struct import_tally *tally, struct error *err);
