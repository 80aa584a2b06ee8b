/*
 * Bans and mutes in force. The control thread alone changes the table; sanctions_find() is safe
 * from any thread and holds a mutex only briefly, however many entries there are.
 */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"
#include "base/list.h"
#include "moderation/level.h"
#include "moderation/name_list.h"

enum sanction_kind { SANCTION_BAN, SANCTION_MUTE };

/* A kind, a range and a route have at most one sanction; a newer one replaces it. */
struct sanction {
    uint64_t id; /* Set by the store; below 2^53, so that JSON carries it. */
    enum sanction_kind kind;
    struct cidr range;
    char route[ROUTE_NAME_MAX + 1]; /* Empty for every route and instance. */
    char reason[REASON_MAX + 1];
    char by[ACTOR_MAX + 1];
    int64_t at_ms;             /* Unix time. */
    int64_t until_ms;          /* Unix time, or 0 until lifted. */
    char login[LOGIN_MAX + 1]; /* Of the remote console; empty if there was none to confirm. */
    enum level level;
    struct name_list names; /* Of the players whom it hit when it was made. */
    /* It lengthened a sanction of this higher level, and counts as that level's until that end. */
    enum level floor_level;
    int64_t floor_until_ms;
};

/* A full table refuses new sanctions. */
enum { SANCTIONS_MAX = 250000 };

struct sanctions;

/* "ban" or "mute" */
const char *sanction_kind_name(enum sanction_kind kind);

/* Unix time, and INT64_MAX for one that lasts until it is lifted. */
int64_t sanction_end_ms(const struct sanction *sanction);
bool sanction_is_over(const struct sanction *sanction, int64_t now_ms);

/* The level that it counts as: its own, or the floor's while that lasts. */
enum level sanction_level(const struct sanction *sanction, int64_t now_ms);

/* NULL without memory. */
struct sanctions *sanctions_new(void);
void sanctions_free(struct sanctions *table);

/* Of the sanctions that hold for this address on this route, copies out the one that ends last. */
bool sanctions_find(struct sanctions *table, enum sanction_kind kind, const struct ip *ip,
                    const char *route, int64_t now_ms, struct sanction *out);
/* The same for someone who is logged in at `level`, and on whom lower staff's have no hold. */
bool sanctions_find_for(struct sanctions *table, enum sanction_kind kind, const struct ip *ip,
                        const char *route, enum level level, int64_t now_ms, struct sanction *out);

/* These are for the control thread; what they return is valid until the table changes. */
const struct sanction *sanctions_by_id(const struct sanctions *table, uint64_t id);
const struct sanction *sanctions_exact(const struct sanctions *table, enum sanction_kind kind,
                                       const struct cidr *range, const char *route);
/* One on exactly this range, whatever its route. */
const struct sanction *sanctions_on_range(const struct sanctions *table, enum sanction_kind kind,
                                          const struct cidr *range);
/* The next with the same kind and range, or NULL. */
const struct sanction *sanctions_on_other_route(const struct sanction *sanction);
/* Oldest first; start with NULL. May include some that have just run out. */
const struct sanction *sanctions_next(const struct sanctions *table, const struct sanction *after);
size_t sanctions_count(const struct sanctions *table, enum sanction_kind kind);

/* A place in the table that holds while the table changes. Its members are the table's. */
struct sanction_cursor {
    struct list node;
    const struct sanctions *table;
    const struct list *last;
};

/* It must not move, and must be ended before the table is freed. */
void sanction_cursor_init(struct sanction_cursor *cursor, struct sanctions *table);
void sanction_cursor_fini(struct sanction_cursor *cursor);
/* As sanctions_next(). One that replaces another counts as new, and so comes last. */
const struct sanction *sanction_cursor_next(struct sanction_cursor *cursor);

/* The rest is for the store. */

/* Makes sure that `count` calls of sanctions_put() cannot fail, of which `added` replace none. */
bool sanctions_reserve(struct sanctions *table, size_t added, size_t count, struct error *err);
/* Sets sanction->id, which a restart or another instance arrives at too. */
void sanctions_put(struct sanctions *table, struct sanction *sanction);
/* Takes one of the table's own. */
void sanctions_remove(struct sanctions *table, const struct sanction *sanction);
/* Removes one sanction that has run out and copies it out, or returns false. */
bool sanctions_take_expired(struct sanctions *table, int64_t now_ms, struct sanction *out);
