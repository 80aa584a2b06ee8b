/* The history's entries in memory, in order of time. No I/O. For the control thread. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "model/history.h"

/* In each share. Past it, that share's oldest goes. */
enum { HISTORY_SHARE_MAX = 50000 };

/* An entry, with its texts end to end, as most are far shorter than they may be. */
struct history_record {
    struct table_node node;
    struct list unsent; /* The replica's. */
    bool in_flight;
    struct history_facts facts;
    char texts[];
};

struct history {
    int64_t keep_ms;
    struct table by_id;
    struct history_shelf {
        struct history_record **records; /* Oldest first. */
        size_t count;
    } shelves[HISTORY_SHARES];
    uint64_t pushed_out; /* For lack of room. */
    bool has_expired;    /* Set when an entry is too old, and cleared by whoever acts on that. */
    /* Called before a record is freed, unless NULL. */
    void (*forget)(void *arg, struct history_record *record);
    void *forget_arg;
};

/* Fails only for lack of memory, and needs history_fini() even then. */
bool history_init(struct history *history, int64_t keep_ms);
/* Harmless on a zeroed one. */
void history_fini(struct history *history);

/* Fails only for lack of memory. *added is NULL if the entry is there already, or is too old. */
bool history_add(struct history *history, const struct history_entry *entry, int64_t now_ms,
                 struct history_record **added);
void history_expire(struct history *history, int64_t now_ms);

struct history_record *history_find(const struct history *history, uint64_t id);
void history_unpack(const struct history_record *record, struct history_entry *out);
/* The newest that is older than `place`, or NULL. */
struct history_record *history_before(const struct history *history,
                                      const struct history_place *place);
/* Newest first, into `out` as far as it has room. Returns how many match in all. */
size_t history_search(const struct history *history, const struct history_search *search,
                      struct history_entry out[], size_t room);
