/* Inside the name table: who holds what. All of it is used with the table's mutex held. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "base/timers.h"
#include "moderation/names_sharing.h"

#include <pthread.h>

struct name {
    struct table_node node;
    struct look look;
    struct list holds;
    struct list changed; /* Keeps a name without holds alive until the others are told. */
};

/* What an address was last given. It outlives the holds for a while, but reserves nothing. */
struct client {
    struct table_node node;
    struct addr addr;
    char wanted[GAME_NAME_MAX + 1];
    char granted[GAME_NAME_MAX + 1];
    size_t holds;
    struct list departed;
    uint64_t departed_ns;
};

/* A name has several holds while a player's old session lingers, or two instances disagree. */
struct hold {
    struct list node;
    struct name *name;
    struct client *client;
    struct player *player; /* NULL for another instance's. */
    struct name_claim claim;
    struct timer expiry;
};

struct player {
    struct table_node node;
    uint64_t session_id;
    struct hold *current; /* NULL once lost. */
    struct hold *former;  /* What the server has, if it ignored the rename. */
    struct list lost;
    bool is_unconfirmed; /* Restored, and its session may not have been. */
};

struct names {
    const struct name_rule *rule;
    pthread_mutex_t lock;
    struct table names;
    struct table clients;
    struct table players;
    struct list departed;
    size_t departed_count;
    struct name_sharing sharing;
    struct list changed;
    struct list lost;
    struct timers expiries; /* One for each of the other instances' holds. */
};

/* NULL without memory. */
struct hold *hold_new(struct names *names, const struct name_claim *claim, struct player *player);
/* May free its name too. Accepts NULL. */
void hold_free(struct names *names, struct hold *hold, uint64_t now_ns);

/* Finds or adds a name. NULL without memory. */
struct name *holds_name(struct names *names, const struct look *look);
void holds_drop_if_unused(struct names *names, struct name *name);
void holds_mark_changed(struct names *names, struct name *name);
void holds_remember(struct client *client, const struct name_claim *claim);
void holds_forget_departed(struct names *names, uint64_t now_ns);
/* Finds or adds a player. NULL without memory or room. */
struct player *holds_player(struct names *names, uint64_t session_id);
void holds_release(struct names *names, struct player *player, uint64_t now_ns);
