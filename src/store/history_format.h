/* The history as the state folder and NATS keep it. See docs/internals/formats.md. */
#pragma once

#include "store/history.h"
#include "store/journal.h"

/* Its table is a struct history, and its items are of struct history_entry. */
extern const struct journal_format history_files;

/* Any entry fits JOURNAL_LINE_MAX. */
void history_write_message(struct writer *w, const struct history_entry *entry);
bool history_read_message(const char *text, size_t len, struct history_entry *out,
                          struct error *err);
/* The reverse of history_id_text(). */
bool history_parse_id(const char *text, uint64_t *id, struct error *err);
/* False for one that the history does not keep. */
bool history_action_named(const char *name, enum command_kind *out);
