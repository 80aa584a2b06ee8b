/* The ledger in the state folder. */
#pragma once

#include "store/journal.h"
#include "store/ledger.h"

/* Its table is a struct ledger, and its items are of struct sanction_version. */
extern const struct journal_format ledger_files;
