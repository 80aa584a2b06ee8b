/*
 * A table on disk: a snapshot that is replaced whole, and a journal of the changes since, so that
 * one change costs one short write however many there are. NULL stands for no disk.
 */
#pragma once

#include "store/folder.h"

enum { JOURNAL_LINE_MAX = 8192 };

typedef void journal_visit(void *arg, const void *item);

/* One kind of table. Each of its items is a line, and applying a line twice must do no harm. */
struct journal_format {
    const char *name; /* On the first line of both files. */
    const char *snapshot_file;
    const char *journal_file;
    const char *unsaved_warning;
    size_t item_size;
    bool (*is_kept_elsewhere)(const void *item); /* May be NULL. */
    bool (*apply)(void *table, const json_t *line, int64_t now_ms, struct error *err);
    void (*expire)(void *table, int64_t now_ms);
    void (*each)(void *table, journal_visit *visit, void *arg);
    /* The members, without the braces around them. */
    void (*write)(struct writer *w, const void *item);
};

struct journal;

/* Loads the table. With `lazy` it writes nothing until there is a change. Borrows all three. */
struct journal *journal_open(struct folder *folder, const struct journal_format *format,
                             void *table, bool lazy, struct error *err);
/* For journal_resume(). NULL saves nothing. */
void journal_save(struct journal *journal, struct saved *saved, uint32_t number);
/* Goes on where another process left off, for a table that is restored and not loaded. Or NULL. */
struct journal *journal_resume(struct folder *folder, const struct journal_format *format,
                               void *table, struct saved *saved, uint32_t number);
/* Folds the journal into the snapshot, if the disk allows. */
void journal_close(struct journal *journal);

/* Returns once the disk has these items. On failure the files say what they said before. */
bool journal_commit(struct journal *journal, const void *items, size_t count, struct error *err);
/*
 * For an item that holds whether or not it can be saved. It outlasts the process at once, and a
 * power cut once journal_tend() has synced it, which that does up to twice a second.
 */
void journal_note(struct journal *journal, const void *item);
/* Has journal_tend() write the files anew, without what has left the table. */
void journal_scrub(struct journal *journal);
/* Syncs, catches up after a failure and keeps the journal short. The table must be up to date. */
void journal_tend(struct journal *journal, uint64_t now_ns);

/*
 * Applies one file's text. With `may_be_cut`, a last line that a crash left unfinished is skipped,
 * and *len becomes the length before it. Errors start with "LINE:COLUMN: ".
 */
bool journal_replay(const struct journal_format *format, void *table, const char *text, size_t *len,
                    bool may_be_cut, int64_t now_ms, struct error *err);
