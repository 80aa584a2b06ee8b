/* One kick, ban, mute, move or lift as the history keeps it, and a search among them. */
#pragma once

#include "base/span.h"
#include "model/command.h"

/* Each has its own room, so that a flood in one pushes nothing out of the others. */
enum history_share {
    SHARE_STAFF,
    SHARE_RULES,  /* Players provoke these. */
    SHARE_ROUTES, /* By someone who rules a single route, and may be a stranger. */
    HISTORY_SHARES,
};

/* An entry's place in time. An instance counts its ids up, from a random start. */
struct history_place {
    int64_t at_ms; /* Unix time. */
    uint64_t id;
};

struct history_facts {
    struct history_place place;
    enum history_share share;
    enum command_kind action;
    enum level level;
    bool has_target; /* Not so for an import, which is one entry however long its list. */
    struct span target;
    int64_t until_ms; /* Of a ban or mute: Unix time, or 0 until lifted. */
    int64_t count;    /* Players reached, or sanctions lifted or imported. */
};

struct history_entry {
    struct history_facts facts;
    char instance[INSTANCE_NAME_MAX + 1];
    char route[ROUTE_NAME_MAX + 1]; /* Empty for every route. */
    char destination[ROUTE_NAME_MAX + 1];
    char reason[REASON_MAX + 1];
    char by[ACTOR_MAX + 1];
    char login[LOGIN_MAX + 1];
    struct name_list names;
};

/* The entries that meet every condition given; a zeroed search takes all. */
struct history_search {
    bool has_target;
    struct span target; /* Those that share an address with it. */
    const char *by;     /* A login or a level; or a part of `by`, where there is no login. */
    const char *name;   /* A part of a name. */
    const char *route;
    const char *instance;
};

/* Of a search from a console, the newest. */
enum { HISTORY_SHOWN_MAX = 20 };

struct history_id_text {
    char text[17];
};

extern const char *const history_share_names[HISTORY_SHARES];

bool history_keeps(enum command_kind action);
/* Positive if a is the later. */
int history_place_order(const struct history_place *a, const struct history_place *b);
struct history_id_text history_id_text(uint64_t id);
bool history_search_matches(const struct history_search *search, const struct history_entry *entry);
