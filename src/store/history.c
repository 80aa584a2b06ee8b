#include "store/history.h"

#include "base/writer.h"

#include <stdlib.h>
#include <string.h>

/* In the order in which a record has them. The names follow, and end with an empty one. */
static const size_t text_offsets[] = {
    offsetof(struct history_entry, instance),    offsetof(struct history_entry, route),
    offsetof(struct history_entry, destination), offsetof(struct history_entry, reason),
    offsetof(struct history_entry, by),          offsetof(struct history_entry, login),
};

bool history_init(struct history *history, int64_t keep_ms)
{
    *history = (struct history){ .keep_ms = keep_ms };
    return TABLE_INIT(&history->by_id, struct history_record, node, facts.place.id);
}

void history_fini(struct history *history)
{
    table_free_items(&history->by_id);
    for (size_t i = 0; i < HISTORY_SHARES; i++)
        free((void *)history->shelves[i].records);
}

static struct history_record *pack(const struct history_entry *entry)
{
    char texts[sizeof *entry];
    struct writer w = writer_of(texts, sizeof texts);
    struct history_record *record;

    for (size_t i = 0; i < ARRAY_LEN(text_offsets); i++) {
        const char *text = (const char *)entry + text_offsets[i];

        writer_bytes(&w, text, strlen(text) + 1);
    }
    for (const char *name = NULL; (name = name_list_next(&entry->names, name));)
        writer_bytes(&w, name, strlen(name) + 1);
    writer_u8(&w, 0);
    record = calloc(1, sizeof *record + w.len);
    if (record) {
        record->facts = entry->facts;
        memcpy(record->texts, texts, w.len);
    }
    return record;
}

void history_unpack(const struct history_record *record, struct history_entry *out)
{
    const char *text = record->texts;

    out->facts = record->facts;
    for (size_t i = 0; i < ARRAY_LEN(text_offsets); i++, text += strlen(text) + 1)
        memcpy((char *)out + text_offsets[i], text, strlen(text) + 1);
    out->names = (struct name_list){ 0 };
    for (; *text; text += strlen(text) + 1)
        name_list_add(&out->names, text);
}

static size_t count_older(const struct history_shelf *shelf, const struct history_place *place)
{
    size_t low = 0;

    for (size_t high = shelf->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (history_place_order(&shelf->records[middle]->facts.place, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void shift(struct history_shelf *shelf, size_t to, size_t from)
{
    memmove((void *)&shelf->records[to], (void *)&shelf->records[from],
            (shelf->count - from) * sizeof(struct history_record *));
    shelf->count = shelf->count + to - from;
}

static void remove_oldest(struct history *history, struct history_shelf *shelf, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (history->forget)
            history->forget(history->forget_arg, shelf->records[i]);
        table_remove(&history->by_id, shelf->records[i]);
        free(shelf->records[i]);
    }
    shift(shelf, 0, count);
}

bool history_add(struct history *history, const struct history_entry *entry, int64_t now_ms,
                 struct history_record **added)
{
    const struct history_place *place = &entry->facts.place;
    struct history_shelf *shelf = &history->shelves[entry->facts.share];
    bool is_full = shelf->count == HISTORY_SHARE_MAX;
    size_t index = count_older(shelf, place);

    *added = NULL;
    if (place->at_ms < now_ms - history->keep_ms) {
        history->has_expired = true;
        return true;
    }
    if ((is_full && index == 0) || history_find(history, place->id))
        return true;
    if (!shelf->records)
        shelf->records = (void *)calloc(HISTORY_SHARE_MAX, sizeof(struct history_record *));
    if (!shelf->records || !(*added = pack(entry)))
        return false;
    if (is_full) {
        remove_oldest(history, shelf, 1);
        history->pushed_out++;
        index--;
    }
    shift(shelf, index + 1, index);
    shelf->records[index] = *added;
    table_insert(&history->by_id, *added);
    return true;
}

void history_expire(struct history *history, int64_t now_ms)
{
    const struct history_place limit = { now_ms - history->keep_ms };

    for (size_t i = 0; i < HISTORY_SHARES; i++) {
        size_t count = count_older(&history->shelves[i], &limit);

        if (count > 0) {
            remove_oldest(history, &history->shelves[i], count);
            history->has_expired = true;
        }
    }
}

struct history_record *history_find(const struct history *history, uint64_t id)
{
    return table_find(&history->by_id, &id);
}

/* left[] counts each shelf's records that have not been taken. */
static struct history_record *take_newest(const struct history *history,
                                          size_t left[HISTORY_SHARES])
{
    struct history_record *newest = NULL;

    for (size_t i = 0; i < HISTORY_SHARES; i++) {
        struct history_record *last = left[i] ? history->shelves[i].records[left[i] - 1] : NULL;

        if (last && (!newest || history_place_order(&last->facts.place, &newest->facts.place) > 0))
            newest = last;
    }
    if (newest)
        left[newest->facts.share]--;
    return newest;
}

struct history_record *history_before(const struct history *history,
                                      const struct history_place *place)
{
    size_t left[HISTORY_SHARES];

    for (size_t i = 0; i < HISTORY_SHARES; i++)
        left[i] = count_older(&history->shelves[i], place);
    return take_newest(history, left);
}

size_t history_search(const struct history *history, const struct history_search *search,
                      struct history_entry out[], size_t room)
{
    size_t left[HISTORY_SHARES];
    struct history_entry entry;
    size_t count = 0;

    for (size_t i = 0; i < HISTORY_SHARES; i++)
        left[i] = history->shelves[i].count;
    for (const struct history_record *record; (record = take_newest(history, left));) {
        history_unpack(record, &entry);
        if (history_search_matches(search, &entry) && count++ < room)
            out[count - 1] = entry;
    }
    return count;
}
