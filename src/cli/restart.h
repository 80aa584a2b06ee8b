/* A restart: SIGUSR1 leaves all state in the resume folder, and the next start finds it there. */
#pragma once

#include "cli/server.h"

/*
 * Opens what the folder holds, and returns whether there is any. Until restart_finish(), the folder
 * is marked as being resumed, and *bytes must stay.
 */
bool restart_find(struct resume_folder *folder, struct checkpoint *checkpoint, char **bytes);
/* The state stays for the next start if this one has failed, unless it was to blame. */
void restart_finish(struct resume_folder *folder, const struct checkpoint *checkpoint,
                    bool started);
/* With the workers parked. Returns only on failure. */
void restart_leave(struct server *server, struct error *err);
