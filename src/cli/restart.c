#include "cli/restart.h"

#include "base/log.h"
#include "cli/systemd.h"

#include <stdlib.h>
#include <unistd.h>

static void drop_state(struct resume_folder *folder, const struct error *why)
{
    log_warn("the saved state is dropped: only the records of a crash are left",
             FIELD_TEXT("error", why->text));
    resume_folder_remove(folder, RESUME_STATE);
}

bool restart_find(struct resume_folder *folder, struct checkpoint *checkpoint, char **bytes)
{
    struct error err;
    size_t len;
    bool ok;

    resume_folder_mark_resuming(folder, true);
    ok = resume_folder_read(folder, RESUME_STATE, bytes, &len, &err);
    if (*bytes) {
        ok = checkpoint_open(checkpoint, CHECKPOINT_FOR_RESTART, *bytes, len, &err) &&
             (checkpoint_is_of_this_boot(checkpoint) || error_set(&err, "it is from another boot"));
        if (ok)
            return true;
        checkpoint_fini(checkpoint);
    }
    if (!ok)
        drop_state(folder, &err);
    resume_folder_mark_resuming(folder, false);
    return false;
}

void restart_finish(struct resume_folder *folder, const struct checkpoint *checkpoint, bool started)
{
    if (started)
        resume_folder_remove(folder, RESUME_STATE);
    else if (checkpoint->saved.failed && !checkpoint->saved.err.no_memory)
        drop_state(folder, &checkpoint->saved.err);
    resume_folder_mark_resuming(folder, false);
}

void restart_leave(struct server *server, struct error *err)
{
    struct checkpoint checkpoint;
    bool saved = server_save(server, &checkpoint, err) &&
                 resume_folder_write(server->resume_folder, RESUME_STATE, checkpoint.bytes.data,
                                     checkpoint.bytes.len, err);

    checkpoint_fini(&checkpoint);
    if (!saved)
        return;
    systemd_notify("STOPPING=1");
    log_info("stopped for a restart: players are kept for the next start");
    log_flush();
    /* Closing anything in the usual way would say goodbye. */
    _exit(EXIT_SUCCESS);
}
