#include "store/ledger.h"

#include "store/fields.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool ledger_init(struct ledger *ledger, struct sanctions *sanctions,
                 const struct store_hooks *hooks)
{
    *ledger = (struct ledger){ .sanctions = sanctions, .hooks = hooks };
    list_init(&ledger->ended);
    list_init(&ledger->spares);
    return TABLE_INIT(&ledger->records, struct record, node, key);
}

static struct record *take_spare(struct ledger *ledger)
{
    struct record *record = CONTAINER_OF(list_first(&ledger->spares), struct record, ended);

    list_remove(&record->ended);
    ledger->spare_count--;
    return record;
}

void ledger_fini(struct ledger *ledger)
{
    table_free_items(&ledger->records);
    timers_fini(&ledger->expiries);
    while (ledger->spare_count > 0)
        free(take_spare(ledger));
}

static struct record_key key_of(const struct sanction *sanction)
{
    struct record_key key = { sanction->range, (uint8_t)sanction->kind };

    memcpy(key.route, sanction->route, strlen(sanction->route));
    return key;
}

struct record *ledger_find(const struct ledger *ledger, const struct sanction *sanction)
{
    struct record_key key = key_of(sanction);

    return table_find(&ledger->records, &key);
}

bool ledger_owns(const struct ledger *ledger, const struct sanction *sanction)
{
    const struct record *record = ledger_find(ledger, sanction);

    return record && record->in_force;
}

static const struct sanction *sanction_of(const struct ledger *ledger,
                                          const struct sanction *target)
{
    return sanctions_exact(ledger->sanctions, target->kind, &target->range, target->route);
}

struct sanction_version ledger_version(const struct ledger *ledger, const struct record *record)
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
        version.sanction = *sanction_of(ledger, &version.sanction);
    return version;
}

void ledger_each(const struct ledger *ledger, void (*visit)(void *arg, const void *version),
                 void *arg)
{
    struct sanction_version version;

    for (const struct sanction *s = NULL; (s = sanctions_next(ledger->sanctions, s));) {
        const struct record *record = ledger_find(ledger, s);

        if (record && record->in_force) {
            version = ledger_version(ledger, record);
            visit(arg, &version);
        }
    }
    LIST_EACH_OF (struct record, record, &ledger->ended, ended) {
        version = ledger_version(ledger, record);
        visit(arg, &version);
    }
}

struct sanction_version ledger_stamp(const struct ledger *ledger, const struct sanction *sanction,
                                     bool lifted, int64_t now_ms)
{
    const struct record *old = ledger_find(ledger, sanction);
    struct sanction_version version = { *sanction, lifted, .changed_ms = now_ms,
                                        .keep_until_ms = sanction_end_ms(sanction) };

    if (old) {
        /* The old one may have come from a clock that is ahead. */
        version.changed_ms = MIN(MAX(now_ms, old->changed_ms + 1), TIME_MS_MAX);
        version.keep_until_ms = MAX(version.keep_until_ms, old->keep_until_ms);
    }
    return version;
}

bool ledger_reserve(struct ledger *ledger, const struct sanction_version versions[], size_t count,
                    struct error *err)
{
    size_t unknown = 0;
    size_t added = 0;
    size_t made = 0;

    for (size_t i = 0; i < count; i++) {
        unknown += !versions[i].exported && !ledger_owns(ledger, &versions[i].sanction);
        added += !versions[i].lifted && !sanction_of(ledger, &versions[i].sanction);
        made += !versions[i].lifted;
    }
    if (made > 0 && !sanctions_reserve(ledger->sanctions, added, made, err))
        return false;
    while (ledger->spare_count < unknown) {
        struct record *record = calloc_or_error(sizeof *record, err);

        if (!record)
            return false;
        list_append(&ledger->spares, &record->ended);
        ledger->spare_count++;
    }
    return timers_reserve(&ledger->expiries, ledger->expiries.count + count) ||
           error_no_memory(err);
}

static void leave_ended(struct ledger *ledger, struct record *record)
{
    ledger->ended_count -= list_linked(&record->ended);
    list_remove(&record->ended);
}

static void forget(struct ledger *ledger, struct record *record)
{
    if (ledger->forget)
        ledger->forget(ledger->forget_arg, record);
    leave_ended(ledger, record);
    timers_set(&ledger->expiries, &record->expiry, NEVER);
    table_remove(&ledger->records, record);
    free(record);
}

static void set_in_force(struct ledger *ledger, struct record *record, bool in_force)
{
    leave_ended(ledger, record);
    record->in_force = in_force;
    if (in_force)
        return;
    if (ledger->ended_count == LEDGER_ENDED_MAX)
        forget(ledger, CONTAINER_OF(list_first(&ledger->ended), struct record, ended));
    list_append(&ledger->ended, &record->ended);
    ledger->ended_count++;
}

static void tell(const struct ledger *ledger, const struct sanction *sanction,
                 enum sanction_change change)
{
    if (ledger->hooks->sanction && !ledger->quiet)
        ledger->hooks->sanction(ledger->hooks->arg, sanction, change);
}

static struct record *record_for(struct ledger *ledger, const struct sanction *sanction)
{
    struct record *record = ledger_find(ledger, sanction);

    if (record)
        return record;
    assert(ledger->spare_count > 0);
    record = take_spare(ledger);
    *record = (struct record){ .key = key_of(sanction) };
    table_insert(&ledger->records, record);
    return record;
}

bool ledger_keep_longer(struct ledger *ledger, struct record *record, int64_t until_ms)
{
    if (until_ms <= record->keep_until_ms)
        return false;
    record->keep_until_ms = until_ms;
    timers_set(&ledger->expiries, &record->expiry,
               until_ms == KEEP_FOREVER ? NEVER : (uint64_t)until_ms);
    return true;
}

void ledger_apply(struct ledger *ledger, struct sanction_version *version, int64_t now_ms)
{
    bool in_force = !version->lifted && !sanction_is_over(&version->sanction, now_ms);
    const struct sanction *old = sanction_of(ledger, &version->sanction);

    if (!version->exported) {
        struct record *record = record_for(ledger, &version->sanction);

        /* A lift from the bus does not reach a ban file's ban. */
        old = record->in_force ? old : NULL;
        record->lifted = version->lifted;
        record->until_ms = version->sanction.until_ms;
        record->changed_ms = version->changed_ms;
        ledger_keep_longer(ledger, record, version->keep_until_ms);
        set_in_force(ledger, record, in_force);
    }
    if (in_force) {
        sanctions_put(ledger->sanctions, &version->sanction);
        tell(ledger, &version->sanction, SANCTION_MADE);
    } else if (old) {
        struct sanction ended = *old;

        sanctions_remove(ledger->sanctions, old);
        tell(ledger, &ended, version->lifted ? SANCTION_LIFTED : SANCTION_EXPIRED);
    }
}

bool ledger_load(struct ledger *ledger, struct sanction_version *version, int64_t now_ms,
                 struct error *err)
{
    if (!ledger_reserve(ledger, version, 1, err))
        return false;
    ledger_apply(ledger, version, now_ms);
    return true;
}

void ledger_expire(struct ledger *ledger, int64_t now_ms)
{
    struct sanction over;

    while (sanctions_take_expired(ledger->sanctions, now_ms, &over)) {
        struct record *record = ledger_find(ledger, &over);

        if (record && record->in_force)
            set_in_force(ledger, record, false);
        tell(ledger, &over, SANCTION_EXPIRED);
    }
    for (struct timer *timer; (timer = timers_take(&ledger->expiries, (uint64_t)MAX(now_ms, 0)));)
        forget(ledger, CONTAINER_OF(timer, struct record, expiry));
}
