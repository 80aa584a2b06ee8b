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
enum { LEDGER_ENDED_MAX = 250000 };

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

struct ledger {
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
    struct list spares; /* Of records, by their `ended`. */
    size_t spare_count;
};

/* Borrows the table and the hooks. Fails only for lack of memory. */
bool ledger_init(struct ledger *ledger, struct sanctions *sanctions,
                 const struct store_hooks *hooks);
/* Harmless on a zeroed ledger. */
void ledger_fini(struct ledger *ledger);

/* The record with this sanction's kind, range and route, or NULL. */
struct record *ledger_find(const struct ledger *ledger, const struct sanction *sanction);
/* Whether this sanction of the table's is the ledger's, rather than a ban file's. */
bool ledger_owns(const struct ledger *ledger, const struct sanction *sanction);
struct sanction_version ledger_version(const struct ledger *ledger, const struct record *record);
/* Gives a struct sanction_version for those in force and then the rest, each oldest first. */
void ledger_each(const struct ledger *ledger, void (*visit)(void *arg, const void *version),
                 void *arg);

/* A version made here and now, which replaces any that this instance knows. */
struct sanction_version ledger_stamp(const struct ledger *ledger, const struct sanction *sanction,
                                     bool lifted, int64_t now_ms);
/* Makes sure that ledger_apply() of these cannot fail. No two have one kind, range and route. */
bool ledger_reserve(struct ledger *ledger, const struct sanction_version versions[], size_t count,
                    struct error *err);
/* The one way to add or lift a sanction. Sets its id and calls the hook. May free records. */
void ledger_apply(struct ledger *ledger, struct sanction_version *version, int64_t now_ms);
/* Both, for a version that is stored already. */
bool ledger_load(struct ledger *ledger, struct sanction_version *version, int64_t now_ms,
                 struct error *err);
/* Puts off forgetting a record. Returns false if it was to be kept that long already. */
bool ledger_keep_longer(struct ledger *ledger, struct record *record, int64_t until_ms);
/* Ends what has run out, in the whole sanction table. */
void ledger_expire(struct ledger *ledger, int64_t now_ms);
