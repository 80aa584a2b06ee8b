/* The program's file and command line, and how a new one is told to check or take over. */
#pragma once

#include "base/checkpoint.h"

#include <limits.h>
#include <sys/types.h>

/* What a check prints last if it would take over, before its version. */
#define PROGRAM_ACCEPTS "ready to take over: midlane "

/* First thing in main(). Returns the command line less what only marks a check, and its length. */
char **program_note_start(int *argc, char **argv);
/* The path that it was started from, absolute and with its links unresolved. Empty if none. */
void program_path(char path[PATH_MAX]);

/* Whether it was started to check saved state, or to take over. */
bool program_has_checkpoint(void);
/* Opens that state. program_close_checkpoint() is due even on failure. */
bool program_open_checkpoint(struct checkpoint *checkpoint, struct error *err);
void program_close_checkpoint(struct checkpoint *checkpoint);

/* Has a child check the state, in a process group of its own. -1 on failure. */
pid_t program_spawn_check(const char *path, const struct checkpoint *checkpoint, int output,
                          struct error *err);
/* Returns only on failure, with nothing changed. */
void program_exec(const char *path, struct checkpoint *checkpoint, struct error *err);
