/*
 * The folder of --resume-dir, which one midlane has to itself. It holds the mapped file of
 * engine/resume.h, and whole files beside it. NULL stands for no folder everywhere.
 */
#pragma once

#include "base/checkpoint.h"
#include "control/control.h"
#include "model/resume_counts.h"

struct resume_folder;

enum resume_file { RESUME_STATE, RESUME_SANCTIONS, RESUME_FILES };

/*
 * Locks it, and maps the file. *out is NULL if there is to be none. A folder that cannot be had is
 * an error only if the config names it, and this is no upgrade.
 */
bool resume_folder_open(const struct config *config, bool is_upgrade, struct resume_folder **out,
                        struct error *err);
/*
 * Before any route runs: each then takes up its sessions as it starts, unless it comes back whole
 * from the checkpoint, which may be NULL.
 */
bool resume_folder_attach(struct resume_folder *folder, struct control *control,
                          const struct checkpoint *checkpoint, struct error *err);
/* Once all routes have been started: drops the records of those that are gone. */
void resume_folder_settle(struct resume_folder *folder);
/* Before the control is freed. */
void resume_folder_detach(struct resume_folder *folder);
/* After that. It leaves nothing behind, unless it was never settled. */
void resume_folder_close(struct resume_folder *folder);

/* If the process dies between `true` and `false`, the next start empties the folder. They nest. */
void resume_folder_mark_resuming(struct resume_folder *folder, bool resuming);
/* For an end that midlane chooses: it does not count among the crashes that follow a resume. */
void resume_folder_mark_steady(struct resume_folder *folder);

/* Whole files, with a checksum. *bytes is the caller's to free, and NULL if there are none. */
bool resume_folder_read(struct resume_folder *folder, enum resume_file file, char **bytes,
                        size_t *len, struct error *err);
/* Atomic. It does not wait for the disk, since nothing here is of use after a power cut. */
bool resume_folder_write(struct resume_folder *folder, enum resume_file file, const void *bytes,
                         size_t len, struct error *err);
void resume_folder_remove(struct resume_folder *folder, enum resume_file file);

/* All zero without a folder. */
void resume_folder_count(const struct control *control, struct resume_counts *out);
/* Saves or restores the outcomes among those. A restart counts its own. */
void resume_folder_keep(struct resume_folder *folder, uint32_t number, struct saved *saved);
