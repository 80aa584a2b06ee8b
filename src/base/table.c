#include "base/table.h"

#include "base/random.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKET_COUNT = 16 };

static void *item_of(const struct table *table, struct table_node *node)
{
    return (char *)node - table->node_offset;
}

static struct table_node *node_of(const struct table *table, const void *item)
{
    return (struct table_node *)((const char *)item + table->node_offset);
}

static const void *key_of(const struct table *table, const void *item)
{
    return (const char *)item + table->key_offset;
}

static size_t bucket_of(const struct table *table, const void *key)
{
    uint64_t hash;

    crypto_shorthash((uint8_t *)&hash, key, table->key_size, table->secret);
    return hash & (table->bucket_count - 1);
}

bool table_init(struct table *table, size_t node_offset, size_t key_offset, size_t key_size)
{
    *table = (struct table){ .buckets = calloc(FIRST_BUCKET_COUNT, sizeof(struct table_node *)),
                             .node_offset = node_offset,
                             .key_offset = key_offset,
                             .key_size = key_size };
    table->bucket_count = table->buckets ? FIRST_BUCKET_COUNT : 0;
    random_bytes(table->secret, sizeof table->secret);
    return table->buckets != NULL;
}

void table_fini(struct table *table)
{
    free(table->buckets);
    *table = (struct table){ 0 };
}

void *table_find(const struct table *table, const void *key)
{
    for (struct table_node *node = table->buckets[bucket_of(table, key)]; node; node = node->next)
        if (memcmp(key_of(table, item_of(table, node)), key, table->key_size) == 0)
            return item_of(table, node);
    return NULL;
}

static void chain(struct table *table, struct table_node *node)
{
    size_t bucket = bucket_of(table, key_of(table, item_of(table, node)));

    node->next = table->buckets[bucket];
    table->buckets[bucket] = node;
}

static void grow(struct table *table)
{
    struct table_node **old = table->buckets;
    size_t old_count = table->bucket_count;
    struct table_node **buckets = calloc(old_count * 2, sizeof(struct table_node *));

    if (!buckets)
        return;
    table->buckets = buckets;
    table->bucket_count = old_count * 2;
    for (size_t i = 0; i < old_count; i++) {
        for (struct table_node *node = old[i], *next; node; node = next) {
            next = node->next;
            chain(table, node);
        }
    }
    free(old);
}

void table_insert(struct table *table, void *item)
{
    if (++table->count > table->bucket_count / 2)
        grow(table);
    chain(table, node_of(table, item));
}

void table_remove(struct table *table, void *item)
{
    struct table_node *node = node_of(table, item);
    struct table_node **link = &table->buckets[bucket_of(table, key_of(table, item))];

    while (*link != node) {
        assert(*link);
        link = &(*link)->next;
    }
    *link = node->next;
    table->count--;
}

void *table_next(const struct table *table, const void *item)
{
    struct table_node *node = item ? node_of(table, item)->next : NULL;
    size_t bucket = item && !node ? bucket_of(table, key_of(table, item)) + 1 : 0;

    while (!node && bucket < table->bucket_count)
        node = table->buckets[bucket++];
    return node ? item_of(table, node) : NULL;
}

void table_free_items(struct table *table)
{
    for (void *item = table_next(table, NULL), *next; item; item = next) {
        next = table_next(table, item);
        free(item);
    }
    table_fini(table);
}
