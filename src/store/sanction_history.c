#include "store/sanction_history.h"

#include "store/fields.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool sanction_history_init(struct sanction_history *history, struct sanctions *sanctions,
                           const struct store_hooks *hooks)
{
    *history = (struct sanction_history){ .sanctions = sanctions, .hooks = hooks };
    list_init(&history->ended);
    return TABLE_INIT(&history->records, struct record, node, key);
}

void sanction_history_fini(struct sanction_history *history)
{
    table_free_items(&history->records);
    timers_fini(&history->expiries);
    free(history->spare);
}

static struct record_key key_of(const struct sanction *sanction)
{
    struct record_key key = { sanction->range, (uint8_t)sanction->kind };

    memcpy(key.route, sanction->route, strlen(sanction->route));
    return key;
}

struct record *sanction_history_find(const struct sanction_history *history,
                                     const struct sanction *sanction)
{
    struct record_key key = key_of(sanction);

    return table_find(&history->records, &key);
}

bool sanction_history_owns(const struct sanction_history *history, const struct sanction *sanction)
{
    const struct record *record = sanction_history_find(history, sanction);

    return record && record->in_force;
}

static const struct sanction *sanction_of(const struct sanction_history *history,
                                          const struct sanction *target)
{
    return sanctions_exact(history->sanctions, target->kind, &target->range, target->route);
}

struct sanction_version sanction_history_version(const struct sanction_history *history,
                                                 const struct record *record)
{
    struct sanction_version version = {
        .sanction = { .kind = record->key.kind,
                      .range = record->key.range,
                      .until_ms = record->until_ms },
        .lifted = record->lifted,
        .changed_ms = record->changed_ms,
        .keep_until_ms = record->keep_until_ms,
    };

    memcpy(version.sanction.route, record->key.route, sizeof version.sanction.route);
    if (record->in_force)
        version.sanction = *sanction_of(history, &version.sanction);
    return version;
}

void sanction_history_each(const struct sanction_history *history,
                           void (*visit)(void *arg, const struct sanction_version *version),
                           void *arg)
{
    struct sanction_version version;

    for (const struct sanction *s = NULL; (s = sanctions_next(history->sanctions, s));) {
        const struct record *record = sanction_history_find(history, s);

        if (record && record->in_force) {
            version = sanction_history_version(history, record);
            visit(arg, &version);
        }
    }
    LIST_EACH_OF (struct record, record, &history->ended, ended) {
        version = sanction_history_version(history, record);
        visit(arg, &version);
    }
}

struct sanction_version sanction_history_stamp(const struct sanction_history *history,
                                               const struct sanction *sanction, bool lifted,
                                               int64_t now_ms)
{
    const struct record *old = sanction_history_find(history, sanction);
    struct sanction_version version = { *sanction, lifted, .changed_ms = now_ms };

    version.keep_until_ms = sanction->until_ms ? sanction->until_ms : KEEP_FOREVER;
    if (old) {
        /* The old one may have come from a clock that is ahead. */
        version.changed_ms = MIN(MAX(now_ms, old->changed_ms + 1), TIME_MS_MAX);
        version.keep_until_ms = MAX(version.keep_until_ms, old->keep_until_ms);
    }
    return version;
}

bool sanction_history_reserve(struct sanction_history *history,
                              const struct sanction_version *version, struct error *err)
{
    if (!history->spare)
        history->spare = malloc(sizeof *history->spare);
    if (!history->spare || !timers_reserve(&history->expiries, history->expiries.count + 1))
        return error_no_memory(err);
    return version->lifted || sanctions_reserve(history->sanctions, &version->sanction, err);
}

static void leave_ended(struct sanction_history *history, struct record *record)
{
    history->ended_count -= list_linked(&record->ended);
    list_remove(&record->ended);
}

static void forget(struct sanction_history *history, struct record *record)
{
    if (history->forget)
        history->forget(history->forget_arg, record);
    leave_ended(history, record);
    timers_set(&history->expiries, &record->expiry, NEVER);
    table_remove(&history->records, record);
    free(record);
}

static void set_in_force(struct sanction_history *history, struct record *record, bool in_force)
{
    leave_ended(history, record);
    record->in_force = in_force;
    if (in_force)
        return;
    if (history->ended_count == SANCTION_HISTORY_ENDED_MAX)
        forget(history, CONTAINER_OF(list_first(&history->ended), struct record, ended));
    list_append(&history->ended, &record->ended);
    history->ended_count++;
}

static void tell(const struct sanction_history *history, const struct sanction *sanction,
                 enum sanction_change change)
{
    if (history->hooks->sanction && !history->quiet)
        history->hooks->sanction(history->hooks->arg, sanction, change);
}

static struct record *record_for(struct sanction_history *history, const struct sanction *sanction)
{
    struct record *record = sanction_history_find(history, sanction);

    if (record)
        return record;
    assert(history->spare);
    record = history->spare;
    history->spare = NULL;
    *record = (struct record){ .key = key_of(sanction) };
    table_insert(&history->records, record);
    return record;
}

bool sanction_history_keep_longer(struct sanction_history *history, struct record *record,
                                  int64_t until_ms)
{
    if (until_ms <= record->keep_until_ms)
        return false;
    record->keep_until_ms = until_ms;
    timers_set(&history->expiries, &record->expiry,
               until_ms == KEEP_FOREVER ? NEVER : (uint64_t)until_ms);
    return true;
}

void sanction_history_apply(struct sanction_history *history, struct sanction_version *version,
                            int64_t now_ms)
{
    bool in_force = !version->lifted && !sanction_is_over(&version->sanction, now_ms);
    const struct sanction *old = sanction_of(history, &version->sanction);

    if (!version->exported) {
        struct record *record = record_for(history, &version->sanction);

        /* A lift from the bus does not reach a ban file's ban. */
        old = record->in_force ? old : NULL;
        record->lifted = version->lifted;
        record->until_ms = version->sanction.until_ms;
        record->changed_ms = version->changed_ms;
        sanction_history_keep_longer(history, record, version->keep_until_ms);
        set_in_force(history, record, in_force);
    }
    if (in_force) {
        sanctions_put(history->sanctions, &version->sanction);
        tell(history, &version->sanction, SANCTION_MADE);
    } else if (old) {
        struct sanction ended = *old;

        sanctions_remove(history->sanctions, old);
        tell(history, &ended, version->lifted ? SANCTION_LIFTED : SANCTION_EXPIRED);
    }
}

void sanction_history_expire(struct sanction_history *history, int64_t now_ms)
{
    struct sanction over;

    while (sanctions_take_expired(history->sanctions, now_ms, &over)) {
        struct record *record = sanction_history_find(history, &over);

        if (record && record->in_force)
            set_in_force(history, record, false);
        tell(history, &over, SANCTION_EXPIRED);
    }
    for (struct timer *timer; (timer = timers_take(&history->expiries, (uint64_t)MAX(now_ms, 0)));)
        forget(history, CONTAINER_OF(timer, struct record, expiry));
}
