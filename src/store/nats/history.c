#include "store/nats/history.h"

#include "base/clock.h"

#define RESEND_AFTER_NS (10 * NS_PER_S)

static void mark_sent(void *arg, struct history_record *record)
{
    struct bus_history *shared = arg;

    shared->unsent_count -= list_linked(&record->unsent);
    shared->in_flight_count -= record->in_flight;
    record->in_flight = false;
    list_remove(&record->unsent);
}

void bus_history_added(struct bus_history *shared, struct history_record *record)
{
    mark_sent(shared, record);
    list_append(&shared->waiting, &record->unsent);
    shared->unsent_count++;
}

/* The server may have been wiped, so all is unsent until it is seen there. */
static void distrust(struct bus_history *shared)
{
    shared->loaded = false;
    for (size_t share = 0; share < HISTORY_SHARES; share++) {
        const struct history_shelf *shelf = &shared->history->shelves[share];

        for (size_t i = 0; i < shelf->count; i++)
            bus_history_added(shared, shelf->records[i]);
    }
}

void bus_history_start(struct bus_history *shared)
{
    list_init(&shared->waiting);
    list_init(&shared->in_flight);
    shared->history->forget = mark_sent;
    shared->history->forget_arg = shared;
    distrust(shared);
}

void bus_history_stop(struct bus_history *shared)
{
    shared->history->forget = NULL;
}

static bool take_entry(struct bus_history *shared, const struct history_entry *entry)
{
    struct history_record *record = history_find(shared->history, entry->facts.place.id);

    if (record) {
        if (record->in_flight)
            shared->resend_ns = clock_now_ns() + RESEND_AFTER_NS;
        mark_sent(shared, record);
        return true;
    }
    if (!history_add(shared->history, entry, clock_unix_ms(), &record))
        return false;
    if (record)
        journal_note(shared->journal, entry);
    return true;
}

bool bus_history_take(struct bus_history *shared, const struct bus_item *item)
{
    if (item->kind == BUS_HISTORY_ENTRY)
        return take_entry(shared, &item->entry);
    if (item->kind == BUS_HISTORY_BEGINS)
        distrust(shared);
    else
        shared->loaded = true;
    return true;
}

void bus_history_send(struct bus_history *shared, uint64_t now_ns)
{
    struct history_entry entry;

    if (!shared->loaded)
        return;
    if (now_ns >= shared->resend_ns)
        LIST_EACH_OF (struct history_record, record, &shared->in_flight, unsent)
            bus_history_added(shared, record);
    if (shared->in_flight_count == 0)
        shared->resend_ns = now_ns + RESEND_AFTER_NS;
    LIST_EACH_OF (struct history_record, record, &shared->waiting, unsent) {
        history_unpack(record, &entry);
        if (shared->in_flight_count == BUS_HISTORY_MAX || !queue_push(shared->bus->history, &entry))
            break;
        list_remove(&record->unsent);
        list_append(&shared->in_flight, &record->unsent);
        record->in_flight = true;
        shared->in_flight_count++;
    }
}
