#include "store/nats/sanctions.h"

#include "base/clock.h"

#define RESEND_AFTER_NS (5 * NS_PER_S)

/* An instance whose clock is ahead purges a ruling that has not quite run out here. */
enum { CLOCKS_DIFFER_MS = 60000 };

static struct record *record_of(struct list *node)
{
    return CONTAINER_OF(node, struct record, unsent);
}

static void mark_sent(struct rulings *rulings, struct record *record)
{
    rulings->unsent_count -= list_linked(&record->unsent);
    rulings->in_flight_count -= record->sent_ns != 0;
    record->sent_ns = 0;
    list_remove(&record->unsent);
}

static void mark_unsent(struct rulings *rulings, struct record *record)
{
    mark_sent(rulings, record);
    list_append(&rulings->waiting, &record->unsent);
    rulings->unsent_count++;
}

/* If the queue is full, the key stays until some instance next loads the bucket. */
static void forget_record(void *arg, struct record *record)
{
    struct rulings *rulings = arg;

    mark_sent(rulings, record);
    if (record->revision)
        queue_push(rulings->bus->purges,
                   &(struct bus_item){ .kind = BUS_PURGE,
                                       .revision = record->revision,
                                       .ruling = ledger_ruling(rulings->ledger, record) });
}

void rulings_send(struct rulings *rulings, uint64_t now_ns)
{
    LIST_EACH (node, &rulings->in_flight) {
        if (now_ns < record_of(node)->sent_ns + RESEND_AFTER_NS)
            break;
        mark_unsent(rulings, record_of(node));
    }
    LIST_EACH (node, &rulings->waiting) {
        struct record *record = record_of(node);

        if (rulings->in_flight_count >= IN_FLIGHT_MAX ||
            !queue_push(rulings->bus->outbox,
                        &(struct bus_item){ .kind = BUS_RULING,
                                            .revision = record->revision,
                                            .ruling = ledger_ruling(rulings->ledger, record) }))
            break;
        list_remove(node);
        list_append(&rulings->in_flight, node);
        record->sent_ns = now_ns;
        rulings->in_flight_count++;
    }
}

static bool adopt(struct rulings *rulings, struct ruling *ruling)
{
    struct error why;

    if (!ledger_reserve(rulings->ledger, ruling, &why)) {
        rulings->skip(rulings->arg, &why);
        return false;
    }
    journal_note(rulings->journal, ruling);
    ledger_apply(rulings->ledger, ruling, clock_unix_ms());
    return true;
}

static void take_ruling(struct rulings *rulings, struct bus_item *item)
{
    struct record *record = ledger_find(rulings->ledger, &item->ruling.sanction);
    struct ruling theirs = item->ruling;
    struct ruling ours = record ? ledger_ruling(rulings->ledger, record) : theirs;
    int order = record ? ruling_order(&theirs, &ours) : 1;

    if (!record && theirs.keep_until_ms <= clock_unix_ms()) {
        item->kind = BUS_PURGE;
        queue_push(rulings->bus->purges, item);
        return;
    }
    if (order > 0 && !adopt(rulings, &item->ruling))
        return;
    record = ledger_find(rulings->ledger, &theirs.sanction);
    if (ledger_keep_longer(rulings->ledger, record, theirs.keep_until_ms)) {
        ours = ledger_ruling(rulings->ledger, record);
        journal_note(rulings->journal, &ours);
    }
    record->revision = item->revision;
    if (order < 0 || theirs.keep_until_ms < record->keep_until_ms)
        mark_unsent(rulings, record);
    else
        mark_sent(rulings, record);
}

/* Answering every such entry would start a fight with a newer release, whose entries these may be.
 */
static void take_no_ruling(struct rulings *rulings, const struct bus_item *item)
{
    struct record *record = ledger_find(rulings->ledger, &item->ruling.sanction);

    if (!record || record->revision == item->revision)
        return;
    record->revision = item->revision;
    if (record->sent_ns)
        mark_unsent(rulings, record);
}

/* Deleting a key by hand lifts the sanction, unless that was made afterwards. */
static void take_deletion(struct rulings *rulings, const struct bus_item *item)
{
    struct record *record = ledger_find(rulings->ledger, &item->ruling.sanction);

    if (!record || record->revision >= item->revision)
        return;
    if (record->in_force && (!list_linked(&record->unsent) || record->changed_ms < item->time_ms)) {
        struct ruling ours = ledger_ruling(rulings->ledger, record);
        struct ruling lift = ledger_rule(rulings->ledger, &ours.sanction, true, item->time_ms);

        adopt(rulings, &lift);
        mark_unsent(rulings, record);
    }
    take_no_ruling(rulings, item);
}

/* Nobody lifted it, so it is written again. */
static void take_expiry(struct rulings *rulings, const struct bus_item *item)
{
    struct record *record = ledger_find(rulings->ledger, &item->ruling.sanction);

    if (!record || record->revision > item->revision)
        return;
    record->revision = item->revision;
    mark_unsent(rulings, record);
}

/* A purge leaves no mark. What lay before the first entry is gone; other gaps show in the count. */
static void take_extent(struct rulings *rulings, const struct bucket_extent *extent)
{
    int64_t soon_ms = clock_unix_ms() + CLOCKS_DIFFER_MS;
    uint64_t expected = 0;

    for (struct record *record = NULL; (record = table_next(&rulings->ledger->records, record));) {
        if (!record->revision || record->revision > extent->last ||
            record->keep_until_ms <= soon_ms)
            continue;
        if (record->revision >= extent->first) {
            expected++;
        } else {
            record->revision = 0;
            mark_unsent(rulings, record);
        }
    }
    if (expected > extent->entries)
        rulings->bus->reload = true;
}

void rulings_distrust(struct rulings *rulings)
{
    for (struct record *record = NULL; (record = table_next(&rulings->ledger->records, record));) {
        record->revision = 0;
        mark_unsent(rulings, record);
    }
}

void rulings_take(struct rulings *rulings, struct bus_item *item)
{
    if (item->kind == BUS_RULING)
        take_ruling(rulings, item);
    else if (item->kind == BUS_DELETED)
        take_deletion(rulings, item);
    else if (item->kind == BUS_EXPIRED)
        take_expiry(rulings, item);
    else if (item->kind == BUS_EXTENT)
        take_extent(rulings, &item->extent);
    else
        take_no_ruling(rulings, item);
}

void rulings_changed(struct rulings *rulings, const struct sanction *sanction)
{
    mark_unsent(rulings, ledger_find(rulings->ledger, sanction));
}

void rulings_start(struct rulings *rulings)
{
    list_init(&rulings->waiting);
    list_init(&rulings->in_flight);
    rulings->ledger->forget = forget_record;
    rulings->ledger->forget_arg = rulings;
}

void rulings_stop(struct rulings *rulings)
{
    rulings->ledger->forget = NULL;
}
