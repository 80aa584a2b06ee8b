#include "store/keep.h"

#include "base/clock.h"
#include "base/text.h"
#include "moderation/keep.h"
#include "store/fields.h"

#include <string.h>

static void keep_version(struct sanction_version *version, struct saved *saved)
{
    sanction_keep(&version->sanction, TIME_MS_MAX, saved);
    SAVED_BOOL(saved, 100, version->lifted);
    version->changed_ms = saved_signed(saved, 101, version->changed_ms, 0, TIME_MS_MAX);
    version->keep_until_ms = saved_signed(saved, 102, version->keep_until_ms, 0, KEEP_FOREVER);
    saved_leave(saved);
}

static void save_version(void *saved, const void *version)
{
    struct sanction_version copy = *(const struct sanction_version *)version;

    if (saved_enter(saved, 1, true))
        keep_version(&copy, saved);
}

void ledger_keep(struct ledger *ledger, struct saved *saved)
{
    int64_t now_ms = clock_unix_ms();

    if (!saved->restoring)
        ledger_each(ledger, save_version, saved);
    while (saved_enter(saved, 1, false)) {
        struct sanction_version version = { 0 };
        struct error err;

        keep_version(&version, saved);
        version.keep_until_ms =
            MAX(version.keep_until_ms, version.lifted ? 1 : sanction_end_ms(&version.sanction));
        if (!saved->failed && !ledger_load(ledger, &version, now_ms, &err))
            saved_fail(saved, "%s", err.text);
    }
}

/* By name. False for one that this release does not know. */
static bool keep_action(enum command_kind *action, struct saved *saved, uint32_t number)
{
    char name[32];

    text_copy(name, sizeof name, saved->restoring ? "" : command_types[*action].name);
    saved_text(saved, number, name, sizeof name);
    return history_action_named(name, action);
}

static void keep_target(struct history_facts *facts, struct saved *saved, uint32_t number)
{
    struct span ends = facts->target;

    if (!saved_enter(saved, number, facts->has_target))
        return;
    saved_bytes(saved, 1, ends.first.bytes, sizeof ends.first.bytes);
    saved_bytes(saved, 2, ends.last.bytes, sizeof ends.last.bytes);
    saved_leave(saved);
    /* An IPv6 range may have an end that reads as IPv4, so only the order is checked. */
    facts->has_target = memcmp(&ends.first, &ends.last, sizeof ends.first) <= 0;
    facts->target = ends;
}

static bool keep_entry(struct history_entry *entry, struct saved *saved)
{
    struct history_facts *facts = &entry->facts;
    bool is_known = keep_action(&facts->action, saved, 1);

    facts->place.at_ms = saved_signed(saved, 2, facts->place.at_ms, 0, TIME_MS_MAX);
    SAVED_UNSIGNED(saved, 3, facts->place.id);
    SAVED_UP_TO(saved, 4, facts->share, HISTORY_SHARES - 1);
    level_keep(&facts->level, saved, 5);
    keep_target(facts, saved, 6);
    facts->until_ms = saved_signed(saved, 7, facts->until_ms, 0, TIME_MS_MAX);
    facts->count = saved_signed(saved, 8, facts->count, 0, INT64_MAX);
    saved_text(saved, 9, entry->instance, sizeof entry->instance);
    saved_text(saved, 10, entry->route, sizeof entry->route);
    saved_text(saved, 11, entry->destination, sizeof entry->destination);
    saved_text(saved, 12, entry->reason, sizeof entry->reason);
    saved_text(saved, 13, entry->by, sizeof entry->by);
    saved_text(saved, 14, entry->login, sizeof entry->login);
    name_list_keep(&entry->names, saved, 15);
    saved_leave(saved);
    return is_known && !saved->failed;
}

static void save_shelf(const struct history_shelf *shelf, struct saved *saved)
{
    struct history_entry entry;

    for (size_t i = 0; i < shelf->count && saved_enter(saved, 10, true); i++) {
        history_unpack(shelf->records[i], &entry);
        keep_entry(&entry, saved);
    }
}

void history_keep(struct history_keeper *keeper, struct saved *saved)
{
    struct history *history = &keeper->history;
    int64_t now_ms = clock_unix_ms();

    if (!keeper->is_on)
        return;
    SAVED_UNSIGNED(saved, 1, keeper->next_id);
    SAVED_UNSIGNED(saved, 2, keeper->scrub_ns);
    SAVED_UNSIGNED(saved, 3, history->pushed_out);
    SAVED_BOOL(saved, 4, history->has_expired);
    for (size_t share = 0; share < HISTORY_SHARES && !saved->restoring; share++)
        save_shelf(&history->shelves[share], saved);
    while (saved_enter(saved, 10, false)) {
        struct history_entry entry = { 0 };
        struct history_record *added;

        if (keep_entry(&entry, saved) && !history_add(history, &entry, now_ms, &added))
            saved_fail_no_memory(saved);
    }
}
