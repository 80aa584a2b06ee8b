/*
 * The ledger on disk: a snapshot that is replaced whole, and a journal of the changes since, so
 * that one change costs one short write however many there are. NULL stands for no disk.
 */
#pragma once

#include "store/folder.h"
#include "store/ledger.h"

struct journal;

/* Loads the ledger. With `lazy` it writes nothing until there is a change. Borrows both. */
struct journal *journal_open(struct folder *folder, struct ledger *ledger, bool lazy,
                             struct error *err);
/* Folds the journal into the snapshot, if the disk allows. */
void journal_close(struct journal *journal);

/*
 * Returns once the disk has the versions, less those that are exported. On failure the files say
 * what they said before.
 */
bool journal_commit(struct journal *journal, const struct sanction_version versions[], size_t count,
                    struct error *err);
/* For a version that holds whether or not it can be saved. The next journal_tend() syncs it. */
void journal_note(struct journal *journal, const struct sanction_version *version);
/* Syncs, catches up after a failure and keeps the journal short. The ledger must be up to date. */
void journal_tend(struct journal *journal, uint64_t now_ns);

/*
 * Applies one file's text. With `may_be_cut`, a last line that a crash left unfinished is skipped,
 * and *len becomes the length before it. Errors start with "LINE:COLUMN: ".
 */
bool journal_replay(struct ledger *ledger, const char *text, size_t *len, bool may_be_cut,
                    int64_t now_ms, struct error *err);
