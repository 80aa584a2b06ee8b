/* A file's text, put together in memory piece by piece. Start it zeroed. */
#pragma once

#include "base/writer.h"
#include "store/folder.h"

struct draft {
    struct writer text;
};

/* Makes room for n more bytes. Without memory the writer is full, and draft_save() fails. */
struct writer *draft_room(struct draft *draft, size_t n);
/* Replaces the file with it, and frees it either way. */
bool draft_save(struct draft *draft, struct folder *folder, const char *name, struct error *err);
void draft_discard(struct draft *draft);
