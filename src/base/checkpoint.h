/*
 * All that one midlane leaves to the next: a checkpoint that says who wrote it, when, and which
 * descriptors go with it, around a record for each part of the program.
 */
#pragma once

#include "base/saved.h"

enum { CHECKPOINT_VERSION_MAX = 31, CHECKPOINT_BOOT_MAX = 36 };

/* These are stored. Parts are saved in this order, and restored in any. */
enum checkpoint_part {
    PART_NONE = 0,
    PART_PROCESS = 10,
    PART_STORE = 11,
    PART_CONTROL = 12,
    PART_RELAY = 13,
    PART_HTTP = 14,
    PART_RECORDINGS = 20,
    PART_INSPECT = 21,
    PART_REPORT = 22,
    PART_PICTURE = 23,
    PART_SCENARIOS = 24,
    PART_ADMIN = 25,
    PART_ET = 26,
};

enum checkpoint_use {
    /* The descriptors are open in this process. */
    CHECKPOINT_FOR_UPGRADE,
    /* They are gone. */
    CHECKPOINT_FOR_RESTART,
    /* They are the running midlane's, which must not be disturbed: nothing is bound or written. */
    CHECKPOINT_FOR_CHECK,
};

struct checkpoint {
    struct saved saved;
    enum checkpoint_use use;
    char version[CHECKPOINT_VERSION_MAX + 1]; /* Of the midlane that saved it. */
    char boot[CHECKPOINT_BOOT_MAX + 1];
    uint64_t saved_ns;

    struct reader bytes; /* All of it, once saving has ended. */
    struct passed_descriptor *descriptors;
    size_t descriptor_count;
    size_t descriptor_room;
};

/* Saving. Whatever happens, checkpoint_fini() ends it. */
void checkpoint_begin(struct checkpoint *checkpoint);
bool checkpoint_end(struct checkpoint *checkpoint, struct error *err);

/* Restoring. The bytes are borrowed until checkpoint_fini(), which is due even on failure. */
bool checkpoint_open(struct checkpoint *checkpoint, enum checkpoint_use use, const void *data,
                     size_t len, struct error *err);
/* What names this boot; empty without /proc. */
void checkpoint_read_boot(char boot[CHECKPOINT_BOOT_MAX + 1]);
/* If not, its times mean nothing. */
bool checkpoint_is_of_this_boot(const struct checkpoint *checkpoint);

/*
 * Goes into a part, to save or restore it. NULL if there is no checkpoint or no such part, and
 * otherwise checkpoint_leave() follows, before the next part is entered.
 */
struct saved *checkpoint_enter(struct checkpoint *checkpoint, enum checkpoint_part part);
bool checkpoint_leave(struct checkpoint *checkpoint, struct error *err);
/* Accepts NULL. */
bool checkpoint_is_check(const struct checkpoint *checkpoint);

/* Whether the descriptors that were saved are to stay open through an exec. */
void checkpoint_pass_descriptors(struct checkpoint *checkpoint, bool pass);
/* After an upgrade, closes the descriptors that nobody has taken. */
void checkpoint_fini(struct checkpoint *checkpoint);
