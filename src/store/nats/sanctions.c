#include "store/nats/sanctions.h"

#include "base/clock.h"

#define RESEND_AFTER_NS (5 * NS_PER_S)

/* An instance whose clock is ahead purges a version that has not quite run out here. */
enum { CLOCKS_DIFFER_MS = 60000 };

static struct record *record_of(struct list *node)
{
    return CONTAINER_OF(node, struct record, unsent);
}

static void mark_sent(struct bus_sanctions *bus_sanctions, struct record *record)
{
    bus_sanctions->unsent_count -= list_linked(&record->unsent);
    bus_sanctions->in_flight_count -= record->sent_ns != 0;
    record->sent_ns = 0;
    list_remove(&record->unsent);
}

static void mark_unsent(struct bus_sanctions *bus_sanctions, struct record *record)
{
    mark_sent(bus_sanctions, record);
    list_append(&bus_sanctions->waiting, &record->unsent);
    bus_sanctions->unsent_count++;
}

/* If the queue is full, the key stays until some instance next loads the bucket. */
static void forget_record(void *arg, struct record *record)
{
    struct bus_sanctions *bus_sanctions = arg;

    mark_sent(bus_sanctions, record);
    if (record->revision)
        queue_push(bus_sanctions->bus->purges,
                   &(struct bus_item){
                       .kind = BUS_PURGE,
                       .revision = record->revision,
                       .version = sanction_history_version(bus_sanctions->history, record) });
}

void bus_sanctions_send(struct bus_sanctions *bus_sanctions, uint64_t now_ns)
{
    LIST_EACH (node, &bus_sanctions->in_flight) {
        if (now_ns < record_of(node)->sent_ns + RESEND_AFTER_NS)
            break;
        mark_unsent(bus_sanctions, record_of(node));
    }
    LIST_EACH (node, &bus_sanctions->waiting) {
        struct record *record = record_of(node);

        if (bus_sanctions->in_flight_count >= IN_FLIGHT_MAX ||
            !queue_push(bus_sanctions->bus->outbox,
                        &(struct bus_item){
                            .kind = BUS_SANCTION_VERSION,
                            .revision = record->revision,
                            .version = sanction_history_version(bus_sanctions->history, record) }))
            break;
        list_remove(node);
        list_append(&bus_sanctions->in_flight, node);
        record->sent_ns = now_ns;
        bus_sanctions->in_flight_count++;
    }
}

static bool adopt(struct bus_sanctions *bus_sanctions, struct sanction_version *version)
{
    struct error why;

    if (!sanction_history_reserve(bus_sanctions->history, version, &why)) {
        bus_sanctions->skip(bus_sanctions->arg, &why);
        return false;
    }
    journal_note(bus_sanctions->journal, version);
    sanction_history_apply(bus_sanctions->history, version, clock_unix_ms());
    return true;
}

static void take_sanction_version(struct bus_sanctions *bus_sanctions, struct bus_item *item)
{
    struct record *record = sanction_history_find(bus_sanctions->history, &item->version.sanction);
    struct sanction_version theirs = item->version;
    struct sanction_version ours =
        record ? sanction_history_version(bus_sanctions->history, record) : theirs;
    int order = record ? sanction_version_order(&theirs, &ours) : 1;

    if (!record && theirs.keep_until_ms <= clock_unix_ms()) {
        item->kind = BUS_PURGE;
        queue_push(bus_sanctions->bus->purges, item);
        return;
    }
    if (order > 0 && !adopt(bus_sanctions, &item->version))
        return;
    record = sanction_history_find(bus_sanctions->history, &theirs.sanction);
    if (sanction_history_keep_longer(bus_sanctions->history, record, theirs.keep_until_ms)) {
        ours = sanction_history_version(bus_sanctions->history, record);
        journal_note(bus_sanctions->journal, &ours);
    }
    record->revision = item->revision;
    if (order < 0 || theirs.keep_until_ms < record->keep_until_ms)
        mark_unsent(bus_sanctions, record);
    else
        mark_sent(bus_sanctions, record);
}

/* Answering every such entry would start a fight with a newer release, whose entries these may be.
 */
static void take_no_sanction_version(struct bus_sanctions *bus_sanctions,
                                     const struct bus_item *item)
{
    struct record *record = sanction_history_find(bus_sanctions->history, &item->version.sanction);

    if (!record || record->revision == item->revision)
        return;
    record->revision = item->revision;
    if (record->sent_ns)
        mark_unsent(bus_sanctions, record);
}

/* Deleting a key by hand lifts the sanction, unless that was made afterwards. */
static void take_deletion(struct bus_sanctions *bus_sanctions, const struct bus_item *item)
{
    struct record *record = sanction_history_find(bus_sanctions->history, &item->version.sanction);

    if (!record || record->revision >= item->revision)
        return;
    if (record->in_force && (!list_linked(&record->unsent) || record->changed_ms < item->time_ms)) {
        struct sanction_version ours = sanction_history_version(bus_sanctions->history, record);
        struct sanction_version lift =
            sanction_history_stamp(bus_sanctions->history, &ours.sanction, true, item->time_ms);

        adopt(bus_sanctions, &lift);
        mark_unsent(bus_sanctions, record);
    }
    take_no_sanction_version(bus_sanctions, item);
}

/* Nobody lifted it, so it is written again. */
static void take_expiry(struct bus_sanctions *bus_sanctions, const struct bus_item *item)
{
    struct record *record = sanction_history_find(bus_sanctions->history, &item->version.sanction);

    if (!record || record->revision > item->revision)
        return;
    record->revision = item->revision;
    mark_unsent(bus_sanctions, record);
}

/* A purge leaves no mark. What lay before the first entry is gone; other gaps show in the count. */
static void take_extent(struct bus_sanctions *bus_sanctions, const struct bucket_extent *extent)
{
    int64_t soon_ms = clock_unix_ms() + CLOCKS_DIFFER_MS;
    uint64_t expected = 0;

    for (struct record *record = NULL;
         (record = table_next(&bus_sanctions->history->records, record));) {
        if (!record->revision || record->revision > extent->last ||
            record->keep_until_ms <= soon_ms)
            continue;
        if (record->revision >= extent->first) {
            expected++;
        } else {
            record->revision = 0;
            mark_unsent(bus_sanctions, record);
        }
    }
    if (expected > extent->entries)
        bus_sanctions->bus->reload = true;
}

void bus_sanctions_distrust(struct bus_sanctions *bus_sanctions)
{
    for (struct record *record = NULL;
         (record = table_next(&bus_sanctions->history->records, record));) {
        record->revision = 0;
        mark_unsent(bus_sanctions, record);
    }
}

void bus_sanctions_take(struct bus_sanctions *bus_sanctions, struct bus_item *item)
{
    if (item->kind == BUS_SANCTION_VERSION)
        take_sanction_version(bus_sanctions, item);
    else if (item->kind == BUS_DELETED)
        take_deletion(bus_sanctions, item);
    else if (item->kind == BUS_EXPIRED)
        take_expiry(bus_sanctions, item);
    else if (item->kind == BUS_EXTENT)
        take_extent(bus_sanctions, &item->extent);
    else
        take_no_sanction_version(bus_sanctions, item);
}

void bus_sanctions_changed(struct bus_sanctions *bus_sanctions, const struct sanction *sanction)
{
    mark_unsent(bus_sanctions, sanction_history_find(bus_sanctions->history, sanction));
}

void bus_sanctions_start(struct bus_sanctions *bus_sanctions)
{
    list_init(&bus_sanctions->waiting);
    list_init(&bus_sanctions->in_flight);
    bus_sanctions->history->forget = forget_record;
    bus_sanctions->history->forget_arg = bus_sanctions;
}

void bus_sanctions_stop(struct bus_sanctions *bus_sanctions)
{
    bus_sanctions->history->forget = NULL;
}
