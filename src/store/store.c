#include "store/store.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/ban_file.h"
#include "store/fields.h"
#include "store/state.h"

#include <stdlib.h>
#include <string.h>

struct sanctions *store_sanctions(struct store *store)
{
    return store->sanctions;
}

struct names *store_names(struct store *store)
{
    return store->names;
}

struct folder *store_folder(struct store *store)
{
    return store->folder;
}

void store_read_state(struct store *store, struct store_state *out)
{
    *out = (struct store_state){ .uses_disk = store->folder != NULL,
                                 .names = names_count(store->names) };
    if (HAS_NATS && store->replica)
        replica_read_state(store->replica, out);
}

int store_fd(const struct store *store)
{
    return HAS_NATS && store->replica ? replica_fd(store->replica) : -1;
}

void store_poll(struct store *store)
{
    ledger_expire(&store->ledger, clock_unix_ms());
    if (HAS_NATS && store->replica)
        replica_poll(store->replica);
    journal_tend(store->journal, clock_now_ns());
    history_keeper_tend(&store->keeper, clock_now_ns());
}

static struct ban_file *file_of(const struct store *store, const char *route)
{
    LIST_EACH_OF (struct ban_file, file, &store->ban_files, node)
        if (strcmp(file->route, route) == 0)
            return file;
    return NULL;
}

static bool touches(const struct ban_file *file, const struct sanction_version versions[],
                    size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (versions[i].exported && strcmp(versions[i].sanction.route, file->route) == 0)
            return true;
    return false;
}

/* The journal comes last, since only the ban files can be written again as they were. */
static bool save(struct store *store, const struct sanction_version versions[], size_t count,
                 struct error *err)
{
    const struct ban_file *failed = NULL;
    struct error why;

    /* Players provoke these, and must not be able to make this thread wait for the disk. */
    if (count == 1 && versions->sanction.level == LEVEL_RULE && !versions->lifted &&
        !versions->exported) {
        journal_note(store->journal, versions);
        return true;
    }
    LIST_EACH_OF (struct ban_file, file, &store->ban_files, node)
        if (!failed && touches(file, versions, count) &&
            !ban_file_save(file, &store->ledger, store->folder, versions, count, err))
            failed = file;
    if (!failed && journal_commit(store->journal, versions, count, err))
        return true;
    LIST_EACH_OF (struct ban_file, file, &store->ban_files, node) {
        if (file == failed)
            break;
        if (touches(file, versions, count) &&
            !ban_file_save(file, &store->ledger, store->folder, NULL, 0, &why))
            log_warn("cannot undo a change to a ban file", FIELD_TEXT("error", why.text));
    }
    return false;
}

/* A route's staff may be strangers, and must not use up the room for everyone's sanctions. */
static bool check_share(const struct sanctions *table, const struct sanction_version versions[],
                        size_t count, struct error *err)
{
    size_t total = sanctions_count(table, SANCTION_BAN) + sanctions_count(table, SANCTION_MUTE);

    for (size_t i = 0; i < count; i++) {
        const struct sanction *s = &versions[i].sanction;

        if (s->route[0] && !sanctions_exact(table, s->kind, &s->range, s->route) &&
            total++ >= ROUTE_SANCTIONS_MAX)
            return error_set(err,
                             "past %d bans and mutes, only those for all routes can be added "
                             "(lift some, or use ranges)",
                             ROUTE_SANCTIONS_MAX);
    }
    return true;
}

/* Each version needs only its sanction set. */
static bool change(struct store *store, struct sanction_version versions[], size_t count,
                   bool lifted, struct error *err)
{
    struct ledger *ledger = &store->ledger;
    int64_t now_ms = clock_unix_ms();

    for (size_t i = 0; i < count; i++) {
        struct sanction *sanction = &versions[i].sanction;
        const struct ban_file *file = file_of(store, sanction->route);

        if (sanction->until_ms)
            sanction->until_ms = MIN(MAX(sanction->until_ms, MS_PER_S), TIME_MS_MAX);
        versions[i] = ledger_stamp(ledger, sanction, lifted, now_ms);
        versions[i].exported = file && ban_file_takes(file, ledger, sanction);
    }
    if (!check_share(store->sanctions, versions, count, err) ||
        !ledger_reserve(ledger, versions, count, err) || !save(store, versions, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        ledger_apply(ledger, &versions[i], now_ms);
        if (HAS_NATS && store->replica && !versions[i].exported)
            replica_publish(store->replica, &versions[i].sanction);
    }
    return true;
}

bool store_add_span(struct store *store, struct sanction *sanction, const struct span *range,
                    struct error *err)
{
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t count = span_split(range, parts);
    struct sanction_version *versions = calloc_or_error(count * sizeof *versions, err);
    bool ok;

    for (size_t i = 0; versions && i < count; i++) {
        versions[i].sanction = *sanction;
        versions[i].sanction.range = parts[i];
    }
    ok = versions && change(store, versions, count, false, err);
    if (ok)
        *sanction = versions[0].sanction;
    free(versions);
    return ok;
}

static bool change_all(struct store *store, const struct sanction sanctions[], size_t count,
                       bool lifted, struct error *err)
{
    struct sanction_version *versions = calloc_or_error((count + 1) * sizeof *versions, err);
    bool ok;

    for (size_t i = 0; versions && i < count; i++)
        versions[i].sanction = sanctions[i];
    ok = versions && change(store, versions, count, lifted, err);
    free(versions);
    return ok;
}

bool store_add_all(struct store *store, const struct sanction sanctions[], size_t count,
                   struct error *err)
{
    return change_all(store, sanctions, count, false, err);
}

bool store_lift_all(struct store *store, const struct sanction sanctions[], size_t count,
                    struct error *err)
{
    return change_all(store, sanctions, count, true, err);
}

bool store_share(struct store *store, const struct command *command)
{
    return HAS_NATS && store->replica && replica_share(store->replica, command);
}

bool store_notify(struct store *store, const struct notice *notice)
{
    return HAS_NATS && store->replica && replica_notify(store->replica, notice);
}

const struct history *store_history(const struct store *store)
{
    return store->keeper.is_on ? &store->keeper.history : NULL;
}

void store_add_history(struct store *store, struct history_entry *entry)
{
    struct history_record *record = history_keeper_add(&store->keeper, entry);

    if (HAS_NATS && store->replica && record)
        replica_publish_history(store->replica, record);
}

void store_record_input(struct store *store, const struct player_input *input)
{
    if (HAS_NATS && store->records_inputs)
        replica_record_input(store->replica, input);
}

bool store_records_inputs(const struct store *store)
{
    return store->records_inputs;
}

static struct ban_file name_file(const char *route, const char *name)
{
    struct ban_file file = { 0 };

    text_copy(file.route, sizeof file.route, route);
    text_copy(file.name, sizeof file.name, name);
    return file;
}

bool store_copy_ban_file(struct store *store, const char *route, const char *file_name,
                         struct error *err)
{
    struct ban_file copy = name_file(route, file_name);
    json_t *stale;

    /* Read first, so that only a file of bans is ever replaced. */
    if (!folder_read_json(store->folder, file_name, ban_file_check, &stale, err))
        return false;
    json_decref(stale);
    return ban_file_save(&copy, &store->ledger, store->folder, NULL, 0, err);
}

bool store_open_ban_file(struct store *store, const char *route, const char *file_name,
                         struct error *err)
{
    struct ban_file *file = malloc(sizeof *file);
    struct bad_entries bad = { 0 };
    json_t *bans;
    bool ok;

    if (!file)
        return error_no_memory(err);
    *file = name_file(route, file_name);
    list_append(&store->ban_files, &file->node);
    store->ledger.quiet = true;
    ok = folder_read_json(store->folder, file_name, ban_file_check, &bans, err) &&
         ban_file_load(file, &store->ledger, bans, clock_unix_ms(), &bad, err);
    store->ledger.quiet = false;
    json_decref(bans);
    if (ok && bad.count)
        ok = folder_keep_original(store->folder, file_name, &bad, err) &&
             ban_file_save(file, &store->ledger, store->folder, NULL, 0, err);
    if (!ok)
        store_close_ban_file(store, route, false);
    return ok;
}

void store_close_ban_file(struct store *store, const char *route, bool calls_hook)
{
    struct ban_file *file = file_of(store, route);

    if (!file)
        return;
    store->ledger.quiet = !calls_hook;
    ban_file_unload(file, &store->ledger);
    store->ledger.quiet = false;
    list_remove(&file->node);
    free(file);
}
