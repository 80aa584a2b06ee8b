#include "store/history_keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

#define DAY_S INT64_C(86400)

bool history_keeper_open(struct history_keeper *keeper, uint32_t days, const char *instance,
                         struct error *err)
{
    if (days == 0)
        return true;
    keeper->is_on = true;
    keeper->instance = instance ? instance : "";
    keeper->next_id = random_u64() >> 1;
    return history_init(&keeper->history, days * DAY_S * MS_PER_S) || error_no_memory(err);
}

void history_keeper_close(struct history_keeper *keeper)
{
    journal_close(keeper->journal);
    history_fini(&keeper->history);
}

struct history_record *history_keeper_add(struct history_keeper *keeper,
                                          struct history_entry *entry)
{
    int64_t now_ms = clock_unix_ms();
    struct history_record *record;

    if (!keeper->is_on)
        return NULL;
    entry->facts.place = (struct history_place){ now_ms, keeper->next_id++ };
    text_copy(entry->instance, sizeof entry->instance, keeper->instance);
    if (!history_add(&keeper->history, entry, now_ms, &record))
        log_warn("cannot add to the history", FIELD_TEXT("error", "out of memory"));
    if (record)
        journal_note(keeper->journal, entry);
    return record;
}

void history_keeper_tend(struct history_keeper *keeper, uint64_t now_ns)
{
    if (!keeper->is_on)
        return;
    history_expire(&keeper->history, clock_unix_ms());
    /* Entries hold addresses, so their time runs out on the disk too. */
    if (keeper->history.has_expired && now_ns >= keeper->scrub_ns) {
        keeper->history.has_expired = false;
        keeper->scrub_ns = now_ns + DAY_S * NS_PER_S;
        journal_scrub(keeper->journal);
    }
    journal_tend(keeper->journal, now_ns);
}
