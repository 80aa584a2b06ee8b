/* Opening, saving and closing the store. */
#include "store/state.h"

#include "games/game.h"
#include "moderation/keep.h"
#include "store/ban_file.h"
#include "store/keep.h"
#include "store/ledger_files.h"

#include <stdlib.h>

enum {
    KEPT_FOLDER = 1,
    KEPT_LEDGER_JOURNAL,
    KEPT_HISTORY_JOURNAL,
    KEPT_LEDGER,
    KEPT_HISTORY,
    KEPT_REPLICA,
    KEPT_NAMES
};

static bool make_tables(struct store *store, const struct store_settings *settings,
                        struct error *err)
{
    list_init(&store->ban_files);
    if (!HAS_NATS && settings->nats_url)
        return error_set(err, NO_NATS_TEXT);
    store->sanctions = sanctions_new();
    store->names = names_new(games_name_rule());
    if (!store->sanctions || !store->names ||
        !ledger_init(&store->ledger, store->sanctions, &store->hooks))
        return error_no_memory(err);
    return history_keeper_open(&store->keeper, settings->history_days, settings->instance, err);
}

/* Returns whether the earlier process had a folder. */
static bool inherit_folder(struct store *store, const struct store_settings *settings,
                           struct saved *saved)
{
    struct history_keeper *keeper = &store->keeper;

    if (!saved_enter(saved, KEPT_FOLDER, true))
        return false;
    if (settings->state_dir)
        store->folder =
            folder_inherit(settings->state_dir, checkpoint_is_check(settings->checkpoint), saved);
    saved_leave(saved);
    if (store->folder)
        store->journal = journal_resume(store->folder, &ledger_files, &store->ledger, saved,
                                        KEPT_LEDGER_JOURNAL);
    if (store->folder && keeper->is_on)
        keeper->journal = journal_resume(store->folder, &history_files, &keeper->history, saved,
                                         KEPT_HISTORY_JOURNAL);
    return true;
}

/* Whatever was not inherited. */
static bool load_folder(struct store *store, const struct store_settings *settings,
                        struct error *err)
{
    struct history_keeper *keeper = &store->keeper;
    bool lazy = settings->state_dir_lazy;

    if (!store->folder && !(store->folder = folder_open(settings->state_dir, lazy, err)))
        return false;
    if (!store->journal &&
        !(store->journal = journal_open(store->folder, &ledger_files, &store->ledger, lazy, err)))
        return false;
    if (keeper->is_on && !keeper->journal)
        keeper->journal = journal_open(store->folder, &history_files, &keeper->history, true, err);
    return !keeper->is_on || keeper->journal;
}

static void keep_tables(struct store *store, struct saved *saved)
{
    if (saved_enter(saved, KEPT_LEDGER, true)) {
        ledger_keep(&store->ledger, saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, KEPT_HISTORY, true)) {
        history_keep(&store->keeper, saved);
        saved_leave(saved);
    }
}

static void keep_names(struct store *store, struct saved *saved)
{
    if (saved_enter(saved, KEPT_NAMES, true)) {
        names_keep(store->names, saved);
        saved_leave(saved);
    }
}

static bool open_replica(struct store *store, const struct store_settings *settings,
                         struct saved *saved, struct error *err)
{
    bool is_saved;

    if (!HAS_NATS || !settings->nats_url || checkpoint_is_check(settings->checkpoint))
        return true;
    is_saved = saved_enter(saved, KEPT_REPLICA, true);
    store->replica = replica_new(settings, &store->ledger, store->journal, store->names,
                                 &store->keeper, is_saved ? saved : NULL, err);
    if (is_saved)
        saved_leave(saved);
    store->records_inputs = settings->record_inputs;
    return store->replica != NULL;
}

static bool open_parts(struct store *store, const struct store_settings *settings,
                       struct saved *saved, struct error *err)
{
    const struct checkpoint *checkpoint = settings->checkpoint;
    bool had_folder = inherit_folder(store, settings, saved);
    bool is_inherited = store->folder != NULL;

    if (settings->state_dir && !load_folder(store, settings, err))
        return false;
    /* While no midlane ran, anyone may have changed the folder, so it has the last word. */
    if (checkpoint && !(had_folder && store->folder && checkpoint->use == CHECKPOINT_FOR_RESTART)) {
        keep_tables(store, saved);
        if (!is_inherited && store->ledger.records.count > 0)
            journal_scrub(store->journal);
        if (!is_inherited && store->keeper.history.by_id.count > 0)
            journal_scrub(store->keeper.journal);
    }
    if (!open_replica(store, settings, saved, err))
        return false;
    keep_names(store, saved);
    return true;
}

struct store *store_new(const struct store_settings *settings, const struct store_hooks *hooks,
                        struct error *err)
{
    struct store *store = calloc_or_error(sizeof *store, err);
    struct saved *saved = store ? checkpoint_enter(settings->checkpoint, PART_STORE) : NULL;
    struct saved nothing;
    bool ok;

    saved_start_restoring(&nothing, "", 0);
    ok = store && make_tables(store, settings, err) &&
         open_parts(store, settings, saved ? saved : &nothing, err);
    if ((saved && !checkpoint_leave(settings->checkpoint, err)) || !ok) {
        store_free(store);
        return NULL;
    }
    store->hooks = *hooks;
    return store;
}

void store_save(struct store *store, struct saved *saved)
{
    if (saved_enter(saved, KEPT_FOLDER, folder_is_owned(store->folder))) {
        folder_save(store->folder, saved);
        saved_leave(saved);
    }
    journal_save(store->journal, saved, KEPT_LEDGER_JOURNAL);
    journal_save(store->keeper.journal, saved, KEPT_HISTORY_JOURNAL);
    keep_tables(store, saved);
    if (HAS_NATS && saved_enter(saved, KEPT_REPLICA, store->replica != NULL)) {
        replica_save(store->replica, saved);
        saved_leave(saved);
    }
    keep_names(store, saved);
}

void store_keep_sanctions(struct store *store, struct saved *saved)
{
    store->ledger.quiet = true;
    ledger_keep(&store->ledger, saved);
    store->ledger.quiet = false;
}

void store_hold(struct store *store, bool held)
{
    if (HAS_NATS && store->replica)
        replica_hold(store->replica, held);
}

bool store_is_settled(struct store *store)
{
    return !HAS_NATS || !store->replica || replica_is_settled(store->replica);
}

void store_stop(struct store *store)
{
    store->hooks = (struct store_hooks){ 0 };
    if (HAS_NATS && store->replica)
        replica_stop(store->replica);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_stop(store);
    if (HAS_NATS && store->replica)
        replica_free(store->replica);
    journal_close(store->journal);
    history_keeper_close(&store->keeper);
    folder_close(store->folder);
    LIST_EACH_OF (struct ban_file, file, &store->ban_files, node)
        free(file);
    ledger_fini(&store->ledger);
    sanctions_free(store->sanctions);
    names_free(store->names);
    free(store);
}
