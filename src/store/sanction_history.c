#include "store/sanction_history.h"

#include "store/fields.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool ledger_init(struct ledger *ledger, struct sanctions *sanctions,
                 const struct store_hooks *hooks)
{
    *ledger = (struct ledger){ .sanctions = sanctions, .hooks = hooks };
    list_init(&ledger->ended);
    return TABLE_INIT(&ledger->records, struct record, node, key);
}

void ledger_fini(struct ledger *ledger)
{
    for (void *record = table_next(&ledger->records, NULL), *next; record; record = next) {
        next = table_next(&ledger->records, record);
        free(record);
    }
    table_fini(&ledger->records);
    timers_fini(&ledger->expiries);
    free(ledger->spare);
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

static const struct sanction *sanction_of(const struct ledger *ledger, const struct record *record)
{
    const struct record_key *key = &record->key;

    return sanctions_exact(ledger->sanctions, key->kind, &key->range, key->route);
}

struct ruling ledger_ruling(const struct ledger *ledger, const struct record *record)
{
    struct ruling ruling = {
        .sanction = { .kind = record->key.kind,
                      .range = record->key.range,
                      .until_ms = record->until_ms },
        .lifted = record->lifted,
        .changed_ms = record->changed_ms,
        .keep_until_ms = record->keep_until_ms,
    };

    memcpy(ruling.sanction.route, record->key.route, sizeof ruling.sanction.route);
    if (record->in_force)
        ruling.sanction = *sanction_of(ledger, record);
    return ruling;
}

void ledger_each(const struct ledger *ledger, void (*visit)(void *arg, const struct ruling *ruling),
                 void *arg)
{
    struct ruling ruling;

    for (const struct sanction *s = NULL; (s = sanctions_next(ledger->sanctions, s));) {
        const struct record *record = ledger_find(ledger, s);

        if (record && record->in_force) {
            ruling = ledger_ruling(ledger, record);
            visit(arg, &ruling);
        }
    }
    LIST_EACH (node, &ledger->ended) {
        ruling = ledger_ruling(ledger, CONTAINER_OF(node, struct record, ended));
        visit(arg, &ruling);
    }
}

struct ruling ledger_rule(const struct ledger *ledger, const struct sanction *sanction, bool lifted,
                          int64_t now_ms)
{
    const struct record *old = ledger_find(ledger, sanction);
    struct ruling ruling = { *sanction, lifted, now_ms,
                             sanction->until_ms ? sanction->until_ms : KEEP_FOREVER };

    if (old) {
        /* The old one may have come from a clock that is ahead. */
        ruling.changed_ms = MIN(MAX(now_ms, old->changed_ms + 1), TIME_MS_MAX);
        ruling.keep_until_ms = MAX(ruling.keep_until_ms, old->keep_until_ms);
    }
    return ruling;
}

bool ledger_reserve(struct ledger *ledger, const struct ruling *ruling, struct error *err)
{
    if (!ledger->spare)
        ledger->spare = malloc(sizeof *ledger->spare);
    if (!ledger->spare || !timers_reserve(&ledger->expiries, ledger->expiries.count + 1))
        return error_no_memory(err);
    return ruling->lifted || sanctions_reserve(ledger->sanctions, &ruling->sanction, err);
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
    if (ledger->hooks->sanction)
        ledger->hooks->sanction(ledger->hooks->arg, sanction, change);
}

static struct record *record_for(struct ledger *ledger, const struct sanction *sanction)
{
    struct record *record = ledger_find(ledger, sanction);

    if (record)
        return record;
    assert(ledger->spare);
    record = ledger->spare;
    ledger->spare = NULL;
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

void ledger_apply(struct ledger *ledger, struct ruling *ruling, int64_t now_ms)
{
    struct record *record = record_for(ledger, &ruling->sanction);
    const struct sanction *old = record->in_force ? sanction_of(ledger, record) : NULL;

    record->lifted = ruling->lifted;
    record->until_ms = ruling->sanction.until_ms;
    record->changed_ms = ruling->changed_ms;
    ledger_keep_longer(ledger, record, ruling->keep_until_ms);
    set_in_force(ledger, record, !ruling->lifted && !sanction_is_over(&ruling->sanction, now_ms));
    if (record->in_force) {
        sanctions_put(ledger->sanctions, &ruling->sanction);
        tell(ledger, &ruling->sanction, SANCTION_MADE);
    } else if (old) {
        struct sanction ended = *old;

        sanctions_remove(ledger->sanctions, old);
        tell(ledger, &ended, ruling->lifted ? SANCTION_LIFTED : SANCTION_EXPIRED);
    }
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
