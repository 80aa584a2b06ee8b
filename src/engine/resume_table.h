/*
 * Slots for small records, in memory that outlives a crash: a mapped file, whose layout later
 * releases read. Writing makes no system call, and death at any point leaves a whole record.
 */
#pragma once

#include "base/reader.h"

#include <pthread.h>
#include <stdatomic.h>

enum { RESUME_SLOT_BYTES = 2048, RESUME_SLOTS_MAX = 65536, RESUME_RECORD_MAX = 1004 };
enum { RESUME_BOOT_BYTES = 40, RESUME_CHECKSUM_BYTES = 8 };

/* Words are in the machine's byte order, since they hold for one boot only. */
struct resume_slot {
    _Atomic uint64_t heard_ns; /* Of a session's last traffic, and else 0. */
    _Atomic uint64_t current;  /* 0 if it is free, else 1 or 2 for the copy that holds. */
    struct resume_copy {
        uint8_t checksum[RESUME_CHECKSUM_BYTES]; /* Of the length and that many bytes. */
        uint32_t len;
        uint8_t bytes[RESUME_RECORD_MAX];
    } copies[2];
};

/* In place of the first slot. */
struct resume_header {
    char magic[16];
    char boot[RESUME_BOOT_BYTES];
    _Atomic uint64_t resuming; /* Not 0 while what is here is being taken up. */
    _Atomic uint64_t last_session_id;
    uint64_t unsteady_starts; /* In a row, that took sessions up after a crash and died soon. */
};

/* Taking and returning slots is for any thread, and a slot is its taker's. */
struct resume_table {
    struct resume_header *header;
    size_t count; /* With the header's. */
    pthread_mutex_t lock;
    atomic_size_t free_count;
    uint16_t free[RESUME_SLOTS_MAX];
};

/* `memory` has room for all that the table may grow to. It starts with no slots. */
void resume_table_init(struct resume_table *table, void *memory);
void resume_table_fini(struct resume_table *table);
/* Adds the slots up to this count. Those that hold something count as taken. */
void resume_table_grow(struct resume_table *table, size_t count);
/* From 1. */
struct resume_slot *resume_table_at(const struct resume_table *table, size_t index);

/* NULL if none is free. */
struct resume_slot *resume_table_take(struct resume_table *table);
/* Empties it, and sets *slot to NULL. It may be NULL already. */
void resume_table_return(struct resume_table *table, struct resume_slot **slot);

/* Where the next record is built, in RESUME_RECORD_MAX bytes. The last holds until the commit. */
uint8_t *resume_slot_draft(struct resume_slot *slot);
void resume_slot_commit(struct resume_slot *slot, size_t len);
/* False if it is free or damaged. */
bool resume_slot_read(const struct resume_slot *slot, struct reader *out);

void resume_checksum(const void *bytes, size_t len, uint8_t out[RESUME_CHECKSUM_BYTES]);
