#include "store/nats/sanctions.h"

#include "base/clock.h"
#include "store/fields.h"

#define RESEND_AFTER_NS (5 * NS_PER_S)

/* An instance whose clock is ahead purges a version that has not quite run out here. */
enum { CLOCKS_DIFFER_MS = 60000 };

static void mark_sent(struct bus_sanctions *shared, struct record *record)
{
    shared->unsent_count -= list_linked(&record->unsent);
    shared->in_flight_count -= record->sent_ns != 0;
    record->sent_ns = 0;
    list_remove(&record->unsent);
}

static void mark_unsent(struct bus_sanctions *shared, struct record *record)
{
    mark_sent(shared, record);
    list_append(&shared->waiting, &record->unsent);
    shared->unsent_count++;
}

static bool push(struct bus_sanctions *shared, enum bus_item_kind kind, const struct record *record)
{
    struct bus_item item = { kind, record->revision,
                             .version = ledger_version(shared->ledger, record) };

    return queue_push(kind == BUS_PURGE ? shared->bus->purges : shared->bus->outbox, &item);
}

/* If the queue is full, the key stays until some instance next loads the bucket. */
static void forget_record(void *arg, struct record *record)
{
    struct bus_sanctions *shared = arg;

    mark_sent(shared, record);
    if (record->revision)
        push(shared, BUS_PURGE, record);
}

void bus_sanctions_send(struct bus_sanctions *shared, uint64_t now_ns)
{
    LIST_EACH_OF (struct record, record, &shared->in_flight, unsent) {
        if (now_ns < record->sent_ns + RESEND_AFTER_NS)
            break;
        mark_unsent(shared, record);
    }
    LIST_EACH_OF (struct record, record, &shared->waiting, unsent) {
        if (shared->in_flight_count >= IN_FLIGHT_MAX || !push(shared, BUS_SANCTION_VERSION, record))
            break;
        list_remove(&record->unsent);
        list_append(&shared->in_flight, &record->unsent);
        record->sent_ns = now_ns;
        shared->in_flight_count++;
    }
}

static bool adopt(struct bus_sanctions *shared, struct sanction_version *version)
{
    struct error why;

    if (!ledger_reserve(shared->ledger, version, 1, &why)) {
        shared->skip(shared->arg, &why);
        return false;
    }
    journal_note(shared->journal, version);
    ledger_apply(shared->ledger, version, clock_unix_ms());
    return true;
}

/*
 * Whether a later version cuts short what its maker may not, and cannot have known of: a version is
 * kept for as long as any that it knowingly replaced would have lasted.
 */
static bool cuts_short_unknowingly(const struct sanction_version *later,
                                   const struct sanction_version *earlier)
{
    enum level level = later->sanction.level;

    return !later->lifted && !earlier->lifted &&
           (level == LEVEL_RULE || level_yields_to(level, earlier->sanction.level)) &&
           later->keep_until_ms < sanction_end_ms(&earlier->sanction);
}

/* Returns whether it put the earlier one back on top, as every instance that sees both does. */
static bool reinstate(struct bus_sanctions *shared, const struct sanction_version *later,
                      struct sanction_version earlier)
{
    if (!cuts_short_unknowingly(later, &earlier) || later->changed_ms >= TIME_MS_MAX)
        return false;
    earlier.changed_ms = later->changed_ms + 1;
    return adopt(shared, &earlier);
}

static void take_sanction_version(struct bus_sanctions *shared, struct bus_item *item)
{
    struct record *record = ledger_find(shared->ledger, &item->version.sanction);
    struct sanction_version theirs = item->version;
    struct sanction_version ours = record ? ledger_version(shared->ledger, record) : theirs;
    int order = record ? sanction_version_order(&theirs, &ours) : 1;

    if (!record && theirs.keep_until_ms <= clock_unix_ms()) {
        item->kind = BUS_PURGE;
        queue_push(shared->bus->purges, item);
        return;
    }
    if (order > 0 ? record && record->in_force && reinstate(shared, &theirs, ours)
                  : order < 0 && reinstate(shared, &ours, theirs))
        order = -1;
    if (order > 0 && !adopt(shared, &item->version))
        return;
    record = ledger_find(shared->ledger, &theirs.sanction);
    if (ledger_keep_longer(shared->ledger, record, theirs.keep_until_ms)) {
        ours = ledger_version(shared->ledger, record);
        journal_note(shared->journal, &ours);
    }
    record->revision = item->revision;
    if (order < 0 || theirs.keep_until_ms < record->keep_until_ms)
        mark_unsent(shared, record);
    else
        mark_sent(shared, record);
}

/* Answering each would start a fight with a newer release, whose entries these may be. */
static void take_no_sanction_version(struct bus_sanctions *shared, const struct bus_item *item)
{
    struct record *record = ledger_find(shared->ledger, &item->version.sanction);

    if (!record || record->revision == item->revision)
        return;
    record->revision = item->revision;
    if (record->sent_ns)
        mark_unsent(shared, record);
}

/* Deleting a key by hand lifts the sanction, unless that was made afterwards. */
static void take_deletion(struct bus_sanctions *shared, const struct bus_item *item)
{
    struct record *record = ledger_find(shared->ledger, &item->version.sanction);

    if (!record || record->revision >= item->revision)
        return;
    if (record->in_force && (!list_linked(&record->unsent) || record->changed_ms < item->time_ms)) {
        struct sanction_version ours = ledger_version(shared->ledger, record);
        struct sanction_version lift =
            ledger_stamp(shared->ledger, &ours.sanction, true, item->time_ms);

        adopt(shared, &lift);
        mark_unsent(shared, record);
    }
    take_no_sanction_version(shared, item);
}

/* Nobody lifted it, so it is written again. */
static void take_expiry(struct bus_sanctions *shared, const struct bus_item *item)
{
    struct record *record = ledger_find(shared->ledger, &item->version.sanction);

    if (!record || record->revision > item->revision)
        return;
    record->revision = item->revision;
    mark_unsent(shared, record);
}

/* A purge leaves no mark. What lay before the first entry is gone; other gaps show in the count. */
static void take_extent(struct bus_sanctions *shared, const struct bucket_extent *extent)
{
    int64_t soon_ms = clock_unix_ms() + CLOCKS_DIFFER_MS;
    uint64_t expected = 0;

    for (struct record *record = NULL; (record = table_next(&shared->ledger->records, record));) {
        if (!record->revision || record->revision > extent->last ||
            record->keep_until_ms <= soon_ms)
            continue;
        if (record->revision >= extent->first) {
            expected++;
        } else {
            record->revision = 0;
            mark_unsent(shared, record);
        }
    }
    if (expected > extent->entries)
        shared->bus->reload = true;
}

void bus_sanctions_distrust(struct bus_sanctions *shared)
{
    for (struct record *record = NULL; (record = table_next(&shared->ledger->records, record));) {
        record->revision = 0;
        mark_unsent(shared, record);
    }
}

void bus_sanctions_take(struct bus_sanctions *shared, struct bus_item *item)
{
    if (item->kind == BUS_SANCTION_VERSION)
        take_sanction_version(shared, item);
    else if (item->kind == BUS_DELETED)
        take_deletion(shared, item);
    else if (item->kind == BUS_EXPIRED)
        take_expiry(shared, item);
    else if (item->kind == BUS_EXTENT)
        take_extent(shared, &item->extent);
    else
        take_no_sanction_version(shared, item);
}

void bus_sanctions_changed(struct bus_sanctions *shared, const struct sanction *sanction)
{
    mark_unsent(shared, ledger_find(shared->ledger, sanction));
}

void bus_sanctions_start(struct bus_sanctions *shared)
{
    list_init(&shared->waiting);
    list_init(&shared->in_flight);
    shared->ledger->forget = forget_record;
    shared->ledger->forget_arg = shared;
}

void bus_sanctions_stop(struct bus_sanctions *shared)
{
    shared->ledger->forget = NULL;
}
