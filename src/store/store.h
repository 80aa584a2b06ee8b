/*
 * Keeps the sanction and name tables: in memory, in a state folder, or shared over NATS. It belongs
 * to the control thread, which never waits for the bus through it.
 */
#pragma once

#include "base/checkpoint.h"
#include "model/command.h"
#include "model/input.h"
#include "model/notice.h"
#include "moderation/names.h"
#include "moderation/sanction.h"
#include "store/folder.h"

/* A constant, so that a build without NATS drops the calls along with the branches. */
#ifdef MIDLANE_WITH_NATS
#define HAS_NATS true
#else
#define HAS_NATS false
#endif
#define NO_NATS_TEXT "this build of midlane has no NATS (--nats needs the dynamic build)"
#define NO_HISTORY_TEXT "no history is kept, since --history-days is 0"

struct history;
struct history_entry;
struct store;

/* The strings must outlive the store. */
struct store_settings {
    const char *state_dir; /* NULL for none. */
    bool state_dir_lazy;   /* A missing folder matters only when there is something to store. */
    const char *nats_url;  /* NULL for none. */
    const char *instance;
    bool record_inputs;
    uint32_t history_days;         /* 0 keeps no history. */
    struct checkpoint *checkpoint; /* To restore from, or NULL. Needed only during store_new(). */
};

enum sanction_change { SANCTION_MADE, SANCTION_LIFTED, SANCTION_EXPIRED };

/*
 * Called on the control thread, from inside the store's functions, once the tables have changed.
 * Any may be NULL. Only `notice` may add or lift a sanction.
 */
struct store_hooks {
    void *arg;
    /* Whoever made the change, this instance or another. Not for what store_new() loads. */
    void (*sanction)(void *arg, const struct sanction *sanction, enum sanction_change change);
    void (*name_lost)(void *arg, uint64_t session_id);
    /* A kick or move that another instance passed on. */
    void (*command)(void *arg, const struct command *command);
    void (*notice)(void *arg, const struct notice *notice);
};

struct store_state {
    bool uses_disk;
    bool uses_nats;
    bool connected;
    size_t unsent; /* Changes that the bus has not acknowledged yet. */
    size_t names;
    uint64_t inputs_recorded;
    uint64_t inputs_dropped;
    uint64_t entries_skipped;
    size_t history_unsent;
};

/*
 * Waits up to two seconds for NATS to answer, and then for what it holds. NATS being down is no
 * failure; a state file that cannot be read is. With a checkpoint it does not wait for NATS.
 */
struct store *store_new(const struct store_settings *settings, const struct store_hooks *hooks,
                        struct error *err);
/* Sends what is left, so that store_read_state() has the final counts. Nothing changes after it. */
void store_stop(struct store *store);
void store_free(struct store *store);

/* Before saving: recorded inputs stay in their queue, and so are saved and not half sent. */
void store_hold(struct store *store, bool held);
/* Whether NATS has taken all that was on its way there. */
bool store_is_settled(struct store *store);
/* For PART_STORE, with the workers parked. */
void store_save(struct store *store, struct saved *saved);
/* The bans and mutes alone. Restoring adds to them, and calls no hook. */
void store_keep_sanctions(struct store *store, struct saved *saved);

struct sanctions *store_sanctions(struct store *store);
struct names *store_names(struct store *store);
/* For the caller's own files. NULL without a state folder. */
struct folder *store_folder(struct store *store);
void store_read_state(struct store *store, struct store_state *out);

/* Call store_poll() once a second, and whenever this descriptor (-1 for none) is readable. */
int store_fd(const struct store *store);
void store_poll(struct store *store);

/* With this many sanctions in force, no further one is taken for a single route. */
enum { ROUTE_SANCTIONS_MAX = 200000 };

/*
 * These return once the disk has the change, unless a rule made it. On failure nothing has changed.
 * This one adds one like it on each CIDR of the range, and makes it the first of them, id and all.
 */
bool store_add_span(struct store *store, struct sanction *sanction, const struct span *range,
                    struct error *err);
/* All or none. No two may have one kind, range and route. */
bool store_add_all(struct store *store, const struct sanction sanctions[], size_t count,
                   struct error *err);
bool store_lift_all(struct store *store, const struct sanction sanctions[], size_t count,
                    struct error *err);
/* Passes a kick or move on to the other instances. False if they cannot be reached. */
bool store_share(struct store *store, const struct command *command);
bool store_notify(struct store *store, const struct notice *notice);

/* NULL if none is kept. */
const struct history *store_history(const struct store *store);
/* Sets the entry's place and instance. It waits for neither the disk nor the bus. */
void store_add_history(struct store *store, struct history_entry *entry);

/* Safe from any thread, and never waits: what does not fit is dropped and counted. */
void store_record_input(struct store *store, const struct player_input *input);
bool store_records_inputs(const struct store *store);

/*
 * A route's bans can be exported to a file of their own in the state folder, as the JSON array of
 * {"ip", "reason", "at", "until"}, and are then not shared. Opening reads it in, for a route that
 * has none open, without the hook. Closing lifts its bans, and leaves the file as it is.
 */
bool store_open_ban_file(struct store *store, const char *route, const char *file_name,
                         struct error *err);
void store_close_ban_file(struct store *store, const char *route, bool calls_hook);
/*
 * Saves the bans under another name as well. A caller that records the file's name elsewhere does
 * this first, so that a crash in the middle of a move leaves the bans under both.
 */
bool store_copy_ban_file(struct store *store, const char *route, const char *file_name,
                         struct error *err);
