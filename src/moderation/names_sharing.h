/* Sharing the name table with other instances. Safe from any thread. */
#pragma once

#include "moderation/names.h"

/* What an instance tells the others about a name. */
struct name_claim {
    struct look look;
    uint64_t run; /* Which running instance; never 0. */
    bool held;    /* If not, the rest is unset. */
    char name[GAME_NAME_MAX + 1];
    char wanted[GAME_NAME_MAX + 1];
    struct addr client;
    int64_t since_ms; /* Unix time. Of two players, the earlier keeps the name. */
    char route[ROUTE_NAME_MAX + 1];
    char instance[INSTANCE_NAME_MAX + 1]; /* Only of another instance's. */
};

struct name_sharing {
    uint64_t run;
    int64_t unix_offset_ms; /* Unix time less the steady clock's. */
    /* There is something for names_take_change(). Called from any thread, with the table locked. */
    void (*wake)(void *arg);
    void *arg;
};

/* Call it before the first claim. */
void names_share(struct names *names, const struct name_sharing *sharing);
/* Copies out the present state of one name that this instance has taken or freed. */
bool names_take_change(struct names *names, struct name_claim *out);
/* Makes every name held here a change again. */
void names_announce(struct names *names);
/*
 * Takes in a claim from the bus, good until expires_ns. One of our own that is out of date becomes
 * a change. Fails only if the table is full or memory is short.
 */
bool names_learn(struct names *names, const struct name_claim *claim, uint64_t expires_ns,
                 uint64_t now_ns);
/* Makes the other instances' claims run out by then, unless they are learnt again. */
void names_doubt(struct names *names, uint64_t expires_ns);
/* Drops the other instances' claims that have run out. */
void names_expire(struct names *names, uint64_t now_ns);
/* A session whose name went to another instance's player, and that should claim again. */
bool names_take_lost(struct names *names, uint64_t *session_id);
/* Visits the other instances' claims, with the table locked. */
void names_each_other(struct names *names, void (*visit)(void *arg, const struct name_claim *claim),
                      void *arg);
