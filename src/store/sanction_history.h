/*
 * The versions behind the sanction table. It remembers what was lifted or cut short, so that an old
 * copy from a file or another instance cannot bring it back. For the control thread.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "base/timers.h"
#include "store/sanction_version.h"
#include "store/store.h"

/* Past this many versions that are not in force, the oldest is forgotten. */
enum { SANCTION_HISTORY_ENDED_MAX = 250000 };

struct record_key {
    struct cidr range;
    uint8_t kind;
    char route[ROUTE_NAME_MAX + 1];
};

/* A version, less the texts that the sanction table has while it is in force. */
struct record {
    struct table_node node;
    struct record_key key;
    bool in_force;
    bool lifted;
    int64_t until_ms;
    int64_t changed_ms;
    int64_t keep_until_ms;
    struct timer expiry; /* Counts in Unix milliseconds. */
    struct list ended;

    /* The replica's. */
    struct list unsent;
    uint64_t sent_ns;  /* 0 unless it is on its way. */
    uint64_t revision; /* Of its key on the bus; 0 if there is none. */
};

struct sanction_history {
    struct sanctions *sanctions;
    const struct store_hooks *hooks;
    bool quiet; /* While set, no hook is called. */
    /* Told of a record just before it is freed. May be NULL. */
    void (*forget)(void *arg, struct record *record);
    void *forget_arg;

    struct table records;
    struct timers expiries;
    struct list ended;
    size_t ended_count;
    struct record *spare;
};

/* Borrows the table and the hooks. Fails only for lack of memory. */
bool sanction_history_init(struct sanction_history *history, struct sanctions *sanctions,
                           const struct store_hooks *hooks);
/* Harmless on a zeroed history. */
void sanction_history_fini(struct sanction_history *history);

/* The record with this sanction's kind, range and route, or NULL. */
struct record *sanction_history_find(const struct sanction_history *history,
                                     const struct sanction *sanction);
/* Whether this sanction of the table's is the history's, rather than a ban file's. */
bool sanction_history_owns(const struct sanction_history *history, const struct sanction *sanction);
struct sanction_version sanction_history_version(const struct sanction_history *history,
                                                 const struct record *record);
/* Those in force and then the rest, each oldest first. */
void sanction_history_each(const struct sanction_history *history,
                           void (*visit)(void *arg, const struct sanction_version *version),
                           void *arg);

/* A version made here and now, which replaces any that this instance knows. */
struct sanction_version sanction_history_stamp(const struct sanction_history *history,
                                               const struct sanction *sanction, bool lifted,
                                               int64_t now_ms);
/* Makes sure that the next sanction_history_apply() of this version cannot fail. */
bool sanction_history_reserve(struct sanction_history *history,
                              const struct sanction_version *version, struct error *err);
/* The one way to add or lift a sanction. Sets its id and calls the hook. May free records. */
void sanction_history_apply(struct sanction_history *history, struct sanction_version *version,
                            int64_t now_ms);
/* Puts off forgetting a record. Returns false if it was to be kept that long already. */
bool sanction_history_keep_longer(struct sanction_history *history, struct record *record,
                                  int64_t until_ms);
/* Ends what has run out, in the whole sanction table. */
void sanction_history_expire(struct sanction_history *history, int64_t now_ms);
