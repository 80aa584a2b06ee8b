/*
 * All that one midlane leaves to the next: an envelope that says who wrote it, when, and which
 * descriptors go with it, around a record for each part of the program.
 */
#pragma once

#include "base/saved.h"

enum { ENVELOPE_VERSION_MAX = 31, ENVELOPE_BOOT_MAX = 36 };

/* These are stored. Parts are saved in this order, and restored in any. */
enum envelope_part {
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

enum envelope_use {
    /* The descriptors are open in this process. */
    ENVELOPE_FOR_UPGRADE,
    /* They are gone. */
    ENVELOPE_FOR_RESTART,
    /* They are the running midlane's, which must not be disturbed: nothing is bound or written. */
    ENVELOPE_FOR_CHECK,
};

struct envelope {
    struct saved saved;
    enum envelope_use use;
    char version[ENVELOPE_VERSION_MAX + 1]; /* Of the midlane that saved it. */
    char boot[ENVELOPE_BOOT_MAX + 1];
    uint64_t saved_ns;

    struct reader bytes; /* All of it, once saving has ended. */
    struct passed_descriptor *descriptors;
    size_t descriptor_count;
    size_t descriptor_room;
};

/* Saving. Whatever happens, envelope_fini() ends it. */
void envelope_begin(struct envelope *envelope);
bool envelope_end(struct envelope *envelope, struct error *err);

/* Restoring. The bytes are borrowed until envelope_fini(), which is due even on failure. */
bool envelope_open(struct envelope *envelope, enum envelope_use use, const void *data, size_t len,
                   struct error *err);
/* What names this boot; empty without /proc. */
void envelope_read_boot(char boot[ENVELOPE_BOOT_MAX + 1]);
/* If not, its times mean nothing. */
bool envelope_is_of_this_boot(const struct envelope *envelope);

/*
 * Goes into a part, to save or restore it. NULL if there is no envelope or no such part, and
 * otherwise envelope_leave() follows, before the next part is entered.
 */
struct saved *envelope_enter(struct envelope *envelope, enum envelope_part part);
bool envelope_leave(struct envelope *envelope, struct error *err);
/* Accepts NULL. */
bool envelope_is_check(const struct envelope *envelope);

/* Whether the descriptors that were saved are to stay open through an exec. */
void envelope_pass_descriptors(struct envelope *envelope, bool pass);
/* After an upgrade, closes the descriptors that nobody has taken. */
void envelope_fini(struct envelope *envelope);
