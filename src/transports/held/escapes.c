#include "transports/held/escapes.h"

#include "base/log.h"

void escapes_note(struct escapes *escapes, pid_t thread, const char *how)
{
    const struct escape escape = { process_of(thread), how };
    bool is_new;

    pthread_mutex_lock(&escapes->lock);
    is_new = escapes->count < ESCAPES_MAX;
    for (size_t i = 0; i < escapes->count; i++)
        is_new &= escapes->items[i].process.pid != escape.process.pid;
    if (is_new)
        escapes->items[escapes->count++] = escape;
    pthread_mutex_unlock(&escapes->lock);
    if (is_new)
        log_warn("a process is not on the link", FIELD_TEXT("process", escape.process.name),
                 FIELD_INT("pid", escape.process.pid), FIELD_TEXT("reason", how));
}
