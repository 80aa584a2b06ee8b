#include "moderation/sanction.h"

#include "base/random.h"
#include "base/table.h"
#include "base/timers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A table that grows rehashes with the mutex held, so there are many small ones. */
enum { SHARD_COUNT = 64, KIND_COUNT = SANCTION_MUTE + 1, ID_BITS = 40 };

struct range_key {
    struct cidr range;
    uint8_t kind;
};

struct entry {
    struct sanction sanction;
    struct range_key key;
    struct table_node by_range; /* Only the first entry of a range is in that table. */
    struct entry *other_route;
    struct table_node by_id;
    struct list by_age;
    struct timer expiry; /* Counts in Unix milliseconds. */
};

struct sanctions {
    pthread_mutex_t lock; /* For by_range and lengths, which other threads read. */
    struct table by_range[SHARD_COUNT];
    /* How many ranges have each prefix length, by kind and by whether they are IPv4. */
    uint32_t lengths[KIND_COUNT][2][IP_BITS + 1];
    atomic_size_t counts[KIND_COUNT];
    struct table by_id;
    struct list by_age;
    struct list cursors;
    struct timers expiries;
    struct entry *spare; /* Chained by other_route. */
    size_t spare_count;
};

const char *sanction_kind_name(enum sanction_kind kind)
{
    return kind == SANCTION_BAN ? "ban" : "mute";
}

int64_t sanction_end_ms(const struct sanction *sanction)
{
    return sanction->until_ms ? sanction->until_ms : INT64_MAX;
}

bool sanction_is_over(const struct sanction *sanction, int64_t now_ms)
{
    return sanction_end_ms(sanction) <= now_ms;
}

enum level sanction_level(const struct sanction *sanction, int64_t now_ms)
{
    return now_ms < sanction->floor_until_ms ? MAX(sanction->floor_level, sanction->level)
                                             : sanction->level;
}

struct sanctions *sanctions_new(void)
{
    struct sanctions *table = calloc(1, sizeof *table);
    bool ok;

    if (!table)
        return NULL;
    pthread_mutex_init(&table->lock, NULL);
    list_init(&table->by_age);
    list_init(&table->cursors);
    ok = TABLE_INIT(&table->by_id, struct entry, by_id, sanction.id);
    for (size_t i = 0; ok && i < SHARD_COUNT; i++)
        ok = TABLE_INIT(&table->by_range[i], struct entry, by_range, key);
    if (ok)
        return table;
    sanctions_free(table);
    return NULL;
}

static struct entry *take_spare(struct sanctions *table)
{
    struct entry *entry = table->spare;

    table->spare = entry->other_route;
    table->spare_count--;
    return entry;
}

void sanctions_free(struct sanctions *table)
{
    if (!table)
        return;
    LIST_EACH_OF (struct entry, entry, &table->by_age, by_age)
        free(entry);
    for (size_t i = 0; i < SHARD_COUNT; i++)
        table_fini(&table->by_range[i]);
    table_fini(&table->by_id);
    timers_fini(&table->expiries);
    pthread_mutex_destroy(&table->lock);
    while (table->spare)
        free(take_spare(table));
    free(table);
}

static uint64_t mix_key(const struct range_key *key)
{
    uint64_t halves[2];

    memcpy(halves, key->range.ip.bytes, sizeof halves);
    return random_mix(random_mix(halves[0], halves[1]), key->range.bits * 2u + key->kind);
}

static size_t shard_of(const struct range_key *key)
{
    return mix_key(key) % SHARD_COUNT;
}

static struct entry *first_of(const struct sanctions *table, enum sanction_kind kind,
                              const struct cidr *range)
{
    struct range_key key = { *range, (uint8_t)kind };

    return table_find(&table->by_range[shard_of(&key)], &key);
}

bool sanctions_find(struct sanctions *table, enum sanction_kind kind, const struct ip *ip,
                    const char *route, int64_t now_ms, struct sanction *out)
{
    return sanctions_find_for(table, kind, ip, route, LEVEL_NONE, now_ms, out);
}

bool sanctions_find_for(struct sanctions *table, enum sanction_kind kind, const struct ip *ip,
                        const char *route, enum level level, int64_t now_ms, struct sanction *out)
{
    const struct sanction *best = NULL;
    bool v4 = ip_is_v4(ip);

    if (table->counts[kind] == 0)
        return false;
    pthread_mutex_lock(&table->lock);
    for (unsigned bits = v4 ? IPV4_PREFIX_BITS : 0; bits <= IP_BITS; bits++) {
        struct cidr range;

        if (table->lengths[kind][v4][bits] == 0)
            continue;
        range = cidr_of(ip, bits);
        for (struct entry *e = first_of(table, kind, &range); e; e = e->other_route) {
            const struct sanction *found = &e->sanction;

            if ((!found->route[0] || strcmp(found->route, route) == 0) &&
                !level_yields_to(sanction_level(found, now_ms), level) &&
                !sanction_is_over(found, now_ms) &&
                (!best || sanction_end_ms(found) >= sanction_end_ms(best)))
                best = found;
        }
    }
    if (best)
        *out = *best;
    pthread_mutex_unlock(&table->lock);
    return best != NULL;
}

const struct sanction *sanctions_by_id(const struct sanctions *table, uint64_t id)
{
    const struct entry *entry = table_find(&table->by_id, &id);

    return entry ? &entry->sanction : NULL;
}

const struct sanction *sanctions_exact(const struct sanctions *table, enum sanction_kind kind,
                                       const struct cidr *range, const char *route)
{
    for (const struct entry *e = first_of(table, kind, range); e; e = e->other_route)
        if (strcmp(e->sanction.route, route) == 0)
            return &e->sanction;
    return NULL;
}

const struct sanction *sanctions_on_range(const struct sanctions *table, enum sanction_kind kind,
                                          const struct cidr *range)
{
    const struct entry *first = first_of(table, kind, range);

    return first ? &first->sanction : NULL;
}

static struct entry *entry_of(const struct sanction *sanction)
{
    return CONTAINER_OF(sanction, struct entry, sanction);
}

const struct sanction *sanctions_on_other_route(const struct sanction *sanction)
{
    const struct entry *other = entry_of(sanction)->other_route;

    return other ? &other->sanction : NULL;
}

const struct sanction *sanctions_next(const struct sanctions *table, const struct sanction *after)
{
    const struct list *node = after ? entry_of(after)->by_age.next : table->by_age.next;

    return node == &table->by_age ? NULL : &CONTAINER_OF(node, struct entry, by_age)->sanction;
}

size_t sanctions_count(const struct sanctions *table, enum sanction_kind kind)
{
    return table->counts[kind];
}

void sanction_cursor_init(struct sanction_cursor *cursor, struct sanctions *table)
{
    *cursor = (struct sanction_cursor){ .table = table, .last = &table->by_age };
    list_append(&table->cursors, &cursor->node);
}

void sanction_cursor_fini(struct sanction_cursor *cursor)
{
    list_remove(&cursor->node);
}

const struct sanction *sanction_cursor_next(struct sanction_cursor *cursor)
{
    if (cursor->last->next == &cursor->table->by_age)
        return NULL;
    cursor->last = cursor->last->next;
    return &CONTAINER_OF(cursor->last, struct entry, by_age)->sanction;
}

bool sanctions_reserve(struct sanctions *table, size_t added, size_t count, struct error *err)
{
    if (table->by_id.count + added > SANCTIONS_MAX)
        return error_set(err,
                         "the limit of %d bans and mutes is reached (lift some, or use ranges)",
                         SANCTIONS_MAX);
    while (table->spare_count < added) {
        struct entry *entry = calloc_or_error(sizeof *entry, err);

        if (!entry)
            return false;
        entry->other_route = table->spare;
        table->spare = entry;
        table->spare_count++;
    }
    return timers_reserve(&table->expiries, table->expiries.count + count) || error_no_memory(err);
}

static uint64_t unused_id(const struct sanctions *table, const struct sanction *sanction)
{
    struct range_key key = { sanction->range, (uint8_t)sanction->kind };
    /* In seconds, which is all that a ban file keeps. */
    uint64_t seed = random_mix(mix_key(&key), (uint64_t)(sanction->at_ms / MS_PER_S));
    uint64_t id;

    for (const char *c = sanction->route; *c; c++)
        seed = random_mix(seed, (uint8_t)*c);
    do
        id = random_next(&seed) >> (64 - ID_BITS);
    while (id == 0 || sanctions_by_id(table, id));
    return id;
}

static uint32_t *length_count(struct sanctions *table, const struct range_key *key)
{
    return &table->lengths[key->kind][ip_is_v4(&key->range.ip)][key->range.bits];
}

static void add_entry(struct sanctions *table, struct entry *entry)
{
    struct entry *first = first_of(table, entry->sanction.kind, &entry->key.range);

    pthread_mutex_lock(&table->lock);
    if (first) {
        entry->other_route = first->other_route;
        first->other_route = entry;
    } else {
        table_insert(&table->by_range[shard_of(&entry->key)], entry);
    }
    ++*length_count(table, &entry->key);
    table->counts[entry->key.kind]++;
    pthread_mutex_unlock(&table->lock);
}

static void unlist(struct sanctions *table, struct entry *entry)
{
    LIST_EACH_OF (struct sanction_cursor, cursor, &table->cursors, node)
        if (cursor->last == &entry->by_age)
            cursor->last = entry->by_age.prev;
    table_remove(&table->by_id, entry);
    list_remove(&entry->by_age);
    timers_set(&table->expiries, &entry->expiry, NEVER);
}

void sanctions_put(struct sanctions *table, struct sanction *sanction)
{
    const struct sanction *old =
        sanctions_exact(table, sanction->kind, &sanction->range, sanction->route);
    struct entry *entry = old ? entry_of(old) : take_spare(table);

    if (old)
        unlist(table, entry);
    sanction->id = unused_id(table, sanction);
    if (old) {
        /* In place, so that the address is not free of it for an instant. */
        pthread_mutex_lock(&table->lock);
        entry->sanction = *sanction;
        pthread_mutex_unlock(&table->lock);
    } else {
        *entry = (struct entry){ *sanction, { sanction->range, (uint8_t)sanction->kind } };
        add_entry(table, entry);
    }
    table_insert(&table->by_id, entry);
    list_append(&table->by_age, &entry->by_age);
    if (sanction->until_ms)
        timers_set(&table->expiries, &entry->expiry, (uint64_t)MAX(sanction->until_ms, 0));
}

void sanctions_remove(struct sanctions *table, const struct sanction *sanction)
{
    struct entry *entry = entry_of(sanction);
    struct entry *before = first_of(table, sanction->kind, &sanction->range);
    struct table *shard = &table->by_range[shard_of(&entry->key)];

    pthread_mutex_lock(&table->lock);
    if (before == entry) {
        table_remove(shard, entry);
        if (entry->other_route)
            table_insert(shard, entry->other_route);
    } else {
        while (before->other_route != entry)
            before = before->other_route;
        before->other_route = entry->other_route;
    }
    --*length_count(table, &entry->key);
    table->counts[entry->key.kind]--;
    pthread_mutex_unlock(&table->lock);
    unlist(table, entry);
    free(entry);
}

bool sanctions_take_expired(struct sanctions *table, int64_t now_ms, struct sanction *out)
{
    struct timer *timer = timers_take(&table->expiries, (uint64_t)MAX(now_ms, 0));
    const struct entry *entry;

    if (!timer)
        return false;
    entry = CONTAINER_OF(timer, struct entry, expiry);
    *out = entry->sanction;
    sanctions_remove(table, &entry->sanction);
    return true;
}
