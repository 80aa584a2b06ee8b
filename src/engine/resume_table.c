#include "engine/resume_table.h"

#include <sodium.h>
#include <string.h>

_Static_assert(sizeof(struct resume_slot) == RESUME_SLOT_BYTES, "the file's layout is fixed");

void resume_table_init(struct resume_table *table, void *memory)
{
    table->header = memory;
    table->count = 1;
    table->free_count = 0;
    pthread_mutex_init(&table->lock, NULL);
}

void resume_table_fini(struct resume_table *table)
{
    pthread_mutex_destroy(&table->lock);
}

struct resume_slot *resume_table_at(const struct resume_table *table, size_t index)
{
    return (struct resume_slot *)table->header + index;
}

static void add_free(struct resume_table *table, size_t index)
{
    pthread_mutex_lock(&table->lock);
    table->free[table->free_count++] = (uint16_t)index;
    pthread_mutex_unlock(&table->lock);
}

void resume_table_grow(struct resume_table *table, size_t count)
{
    /* Reading each one also maps its page, which spares a worker the fault. */
    for (size_t index = count; index-- > table->count;)
        if (!resume_table_at(table, index)->current)
            add_free(table, index);
    table->count = MAX(table->count, count);
}

struct resume_slot *resume_table_take(struct resume_table *table)
{
    struct resume_slot *slot = NULL;

    /* A session without a slot asks at each datagram. */
    if (table->free_count == 0)
        return NULL;
    pthread_mutex_lock(&table->lock);
    if (table->free_count > 0)
        slot = resume_table_at(table, table->free[--table->free_count]);
    pthread_mutex_unlock(&table->lock);
    return slot;
}

void resume_table_return(struct resume_table *table, struct resume_slot **slot)
{
    if (!*slot)
        return;
    (*slot)->current = 0;
    (*slot)->heard_ns = 0;
    add_free(table, (size_t)(*slot - resume_table_at(table, 0)));
    *slot = NULL;
}

void resume_checksum(const void *bytes, size_t len, uint8_t out[RESUME_CHECKSUM_BYTES])
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];

    crypto_shorthash(out, bytes, len, key);
}

static void sum(const struct resume_copy *copy, uint8_t out[RESUME_CHECKSUM_BYTES])
{
    resume_checksum((const uint8_t *)copy + offsetof(struct resume_copy, len),
                    sizeof copy->len + copy->len, out);
}

static size_t spare_of(const struct resume_slot *slot)
{
    return slot->current == 1;
}

uint8_t *resume_slot_draft(struct resume_slot *slot)
{
    return slot->copies[spare_of(slot)].bytes;
}

void resume_slot_commit(struct resume_slot *slot, size_t len)
{
    size_t spare = spare_of(slot);
    struct resume_copy *copy = &slot->copies[spare];

    copy->len = (uint32_t)len;
    sum(copy, copy->checksum);
    slot->current = spare + 1;
}

bool resume_slot_read(const struct resume_slot *slot, struct reader *out)
{
    uint64_t index = slot->current - 1;
    const struct resume_copy *copy = index < ARRAY_LEN(slot->copies) ? &slot->copies[index] : NULL;
    uint8_t checksum[sizeof copy->checksum];

    if (!copy || copy->len > RESUME_RECORD_MAX)
        return false;
    sum(copy, checksum);
    *out = reader_of(copy->bytes, copy->len);
    return memcmp(checksum, copy->checksum, sizeof checksum) == 0;
}
