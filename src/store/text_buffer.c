#include "store/text_buffer.h"

#include <stdlib.h>

struct writer *draft_room(struct draft *draft, size_t n)
{
    struct writer *w = &draft->text;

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

bool draft_save(struct draft *draft, struct folder *folder, const char *name, struct error *err)
{
    const struct writer *w = &draft->text;
    bool ok = w->full ? error_no_memory(err) : folder_write(folder, name, w->data, w->len, err);

    draft_discard(draft);
    return ok;
}

void draft_discard(struct draft *draft)
{
    free(draft->text.data);
    *draft = (struct draft){ 0 };
}
