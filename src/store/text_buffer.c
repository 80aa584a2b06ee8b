#include "store/text_buffer.h"

#include <stdlib.h>

struct writer *text_buffer_room(struct text_buffer *buffer, size_t n)
{
    struct writer *w = &buffer->text;

    if (!w->full && w->size - w->len < n) {
        size_t size = 2 * w->size + n;
        uint8_t *larger = realloc(w->data, size);

        if (larger) {
            w->data = larger;
            w->size = size;
        }
        w->full = !larger;
    }
    return w;
}

bool text_buffer_save(struct text_buffer *buffer, struct folder *folder, const char *name,
                      struct error *err)
{
    const struct writer *w = &buffer->text;
    bool ok = w->full ? error_no_memory(err) : folder_write(folder, name, w->data, w->len, err);

    text_buffer_discard(buffer);
    return ok;
}

void text_buffer_discard(struct text_buffer *buffer)
{
    free(buffer->text.data);
    *buffer = (struct text_buffer){ 0 };
}
