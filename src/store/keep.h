/* The ledger and the history in saved state. Restoring adds to what they hold, and calls no hook.
 */
#pragma once

#include "base/saved.h"
#include "store/history_keeper.h"
#include "store/ledger.h"

/* Less the bans of ban files, which are read again. */
void ledger_keep(struct ledger *ledger, struct saved *saved);
void history_keep(struct history_keeper *keeper, struct saved *saved);
