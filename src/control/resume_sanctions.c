#include "control/resume_sanctions.h"

#include "base/log.h"
#include "base/loop.h"
#include "base/saved.h"
#include "control/resume_folder.h"

#include <stdlib.h>

/* The whole list is written each time, so a long one waits a second for each so many. */
enum { SANCTIONS_PER_S = 5000 };

static void write_copy(LOOP_ARG)
{
    struct resume_sanctions *copy = arg;
    struct saved saved;
    bool ok;

    saved_start_saving(&saved, NULL, 0);
    store_keep_sanctions(control_store(copy->control), &saved);
    ok = !saved.failed && resume_folder_write(copy->folder, RESUME_SANCTIONS, saved.out.data,
                                              saved.out.len, &saved.err);
    free(saved.out.data);
    if (!ok && !copy->has_failed)
        log_warn("the newest bans and mutes would not outlast a crash",
                 FIELD_TEXT("error", saved.err.text));
    if (!ok)
        evtimer_add(copy->writing, &(struct timeval){ .tv_sec = 5 });
    copy->has_failed = !ok;
}

static void write_soon(struct resume_sanctions *copy)
{
    const struct sanctions *table = store_sanctions(control_store(copy->control));
    size_t count = sanctions_count(table, SANCTION_BAN) + sanctions_count(table, SANCTION_MUTE);

    /* In this turn of the loop, and so before whoever made the change is answered. */
    if (count < SANCTIONS_PER_S)
        event_active(copy->writing, EV_TIMEOUT, 0);
    else if (!evtimer_pending(copy->writing, NULL))
        evtimer_add(copy->writing,
                    &(struct timeval){ .tv_sec = (time_t)(count / SANCTIONS_PER_S) });
}

static void on_sanction(struct watcher *watcher, const struct sanction *sanction,
                        enum sanction_change change)
{
    (void)sanction;
    if (change != SANCTION_EXPIRED)
        write_soon(CONTAINER_OF(watcher, struct resume_sanctions, watcher));
}

static void read_copy(struct resume_sanctions *copy)
{
    struct saved saved = { 0 };
    char *bytes;
    size_t len;

    saved.failed = !resume_folder_read(copy->folder, RESUME_SANCTIONS, &bytes, &len, &saved.err);
    if (bytes) {
        saved_start_restoring(&saved, bytes, len);
        store_keep_sanctions(control_store(copy->control), &saved);
        free(bytes);
    }
    if (saved.failed)
        log_warn("the saved bans and mutes are dropped", FIELD_TEXT("error", saved.err.text));
}

void resume_sanctions_start(struct resume_sanctions *copy, struct resume_folder *folder,
                            struct control *control, bool reads)
{
    struct store_state store;

    store_read_state(control_store(control), &store);
    if (store.uses_disk || store.uses_nats) {
        resume_folder_remove(folder, RESUME_SANCTIONS);
        return;
    }
    *copy = (struct resume_sanctions){ { .sanction = on_sanction }, folder, control };
    copy->writing = evtimer_new(control_base(control), write_copy, copy);
    if (reads)
        read_copy(copy);
    else
        write_soon(copy);
    control_watch(control, &copy->watcher);
}

void resume_sanctions_stop(struct resume_sanctions *copy)
{
    if (copy->writing)
        control_unwatch(copy->control, &copy->watcher);
    loop_drop(&copy->writing);
}
