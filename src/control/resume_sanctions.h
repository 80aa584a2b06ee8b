/*
 * Bans and mutes that neither a state folder nor NATS keeps. Players outlast a crash, so these
 * must too: a copy in the resume folder follows each change.
 */
#pragma once

#include "control/control.h"

struct resume_folder;

struct resume_sanctions {
    struct watcher watcher;
    struct resume_folder *folder;
    struct control *control;
    struct event *writing;
    bool has_failed; /* As last logged. */
};

/* It starts zeroed. With `reads`, the copy is first added to the store. */
void resume_sanctions_start(struct resume_sanctions *copy, struct resume_folder *folder,
                            struct control *control, bool reads);
void resume_sanctions_stop(struct resume_sanctions *copy);
