/* A file's text, put together in memory piece by piece. Start it zeroed. */
#pragma once

#include "base/writer.h"
#include "store/folder.h"

struct text_buffer {
    struct writer text;
};

/* Makes room for n more bytes. Without memory the writer is full, and text_buffer_save() fails. */
struct writer *text_buffer_room(struct text_buffer *buffer, size_t n);
/* Replaces the file with it, and frees it either way. */
bool text_buffer_save(struct text_buffer *buffer, struct folder *folder, const char *name,
                      struct error *err);
void text_buffer_discard(struct text_buffer *buffer);
