/* The history with its files: what the store does for it, short of NATS. */
#pragma once

#include "store/history_format.h"

/* Starts zeroed, and stays so while no history is kept. */
struct history_keeper {
    bool is_on;
    struct history history;
    struct journal *journal; /* NULL without a state folder. */
    const char *instance;
    uint64_t next_id;
    uint64_t scrub_ns;
};

/* In memory, until it is given a journal. Borrows `instance`. Close it even on failure. */
bool history_keeper_open(struct history_keeper *keeper, uint32_t days, const char *instance,
                         struct error *err);
void history_keeper_close(struct history_keeper *keeper);

/* Sets the entry's place and instance, and never waits for the disk. NULL if it is not kept. */
struct history_record *history_keeper_add(struct history_keeper *keeper,
                                          struct history_entry *entry);
/* At least once a second. */
void history_keeper_tend(struct history_keeper *keeper, uint64_t now_ns);
