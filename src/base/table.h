/*
 * An intrusive hash table of items with a fixed-size key. Outsiders choose the keys, so they are
 * hashed with SipHash under a random key. The caller owns the items and bounds their number.
 */
#pragma once

#include "base/common.h"

struct table_node {
    struct table_node *next;
};

struct table {
    struct table_node **buckets;
    size_t bucket_count;
    size_t count;
    size_t node_offset;
    size_t key_offset;
    size_t key_size;
    uint8_t secret[16];
};

/* The key member must have no padding. Fails only for lack of memory. */
#define TABLE_INIT(table, type, node, key)                                                         \
    table_init(table, offsetof(type, node), offsetof(type, key), sizeof(((type *)0)->key))

bool table_init(struct table *table, size_t node_offset, size_t key_offset, size_t key_size);
/* Leaves the items alone. Harmless on a zeroed table. */
void table_fini(struct table *table);
/* The same, after a free() of every item. */
void table_free_items(struct table *table);

void *table_find(const struct table *table, const void *key);
/*
 * Cannot fail: without memory to grow, the table only gets slower. Items may share a key:
 * table_find() gives the first, and table_next() comes to the others after it.
 */
void table_insert(struct table *table, void *item);
void table_remove(struct table *table, void *item);
/* The item after this one, or the first for NULL, in no useful order. */
void *table_next(const struct table *table, const void *item);
