/* Rules that act on a game's messages. A set is immutable once built, so threads may share it. */
#pragma once

#include "base/error.h"
#include "base/lengths.h"
#include "model/traffic.h"

#include <stdatomic.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum rule_action {
    RULE_LOG,
    RULE_DROP,
    RULE_REPLACE,
    RULE_REDIRECT,
    RULE_NOTICE,
    RULE_MASK,
    RULE_MUTE,
    RULE_KICK,
    RULE_ACTIONS,
};

/* As the config file spells them. */
extern const char *const rule_action_names[RULE_ACTIONS];

/* What a rule looks at. */
enum rule_subject { RULE_ON_MESSAGE, RULE_ON_NAME, RULE_ON_CLAN, RULE_SUBJECTS };

/* Of a name and a clan. */
extern const struct rule_subject_type {
    const char *name; /* For `message`, and of the field that holds it. */
    size_t max_len;
    const char *fallback; /* For a player whose own is dropped on joining. */
} rule_subjects[RULE_SUBJECTS];

struct rule_hits;
struct word_list;

/* The set owns all that a rule points to. */
struct rule {
    char *name;
    uint64_t id;            /* The same after a reload: from its name, or else from all it says. */
    struct rule_hits *hits; /* May be NULL. */
    bool directions[DIRECTIONS];
    enum rule_subject subject;
    unsigned message;        /* As the game's message table numbers it. */
    char *contains;          /* May be NULL. */
    pcre2_code *matches;     /* May be NULL. Match it under a match limit. */
    struct word_list *words; /* May be NULL. */
    bool folds;              /* Whether `contains` and `matches` see the text folded. */
    char *folded_contains;
    pcre2_code *folded_matches;
    unsigned over_count; /* It matches past this many in over_ns. 0 for no rate. */
    uint64_t over_ns;
    bool repeats; /* Whether only the same line counts towards the rate. */
    char (*routes)[ROUTE_NAME_MAX + 1];
    size_t route_count; /* 0 means every route. */
    enum rule_action action;
    char *argument;   /* The text, the reason, or for RULE_REDIRECT the destination. */
    uint32_t seconds; /* Of RULE_MUTE. */
};

static inline bool rule_rewrites(const struct rule *rule)
{
    return rule->action == RULE_REPLACE || rule->action == RULE_MASK;
}

static inline bool rule_punishes(const struct rule *rule)
{
    return rule->action == RULE_MUTE || rule->action == RULE_KICK;
}

static inline bool rule_drops(const struct rule *rule)
{
    return rule->action == RULE_DROP || rule_punishes(rule);
}

static inline bool rule_reads_text(const struct rule *rule)
{
    return rule->contains || rule->matches || rule->words;
}

struct rule_set {
    atomic_uint refs;
    size_t count;
    struct rule rules[];
};

/* Of `count` zeroed rules, with one reference. NULL without memory. */
struct rule_set *rule_set_new(size_t count);
/* These accept NULL, the empty set. */
struct rule_set *rule_set_ref(struct rule_set *set);
void rule_set_unref(struct rule_set *set);
const struct rule *rule_set_find(const struct rule_set *set, uint64_t id);

/* Sets rule->matches. On failure, `err` is PCRE2's reason and the place. */
bool rule_compile(struct rule *rule, const char *pattern, size_t len, struct error *err);
/* For `fold`, once `contains` and `matches` are set. `pattern` is that of `matches`, or NULL. */
bool rule_fold(struct rule *rule, const char *pattern, struct error *err);
/* What its `message` says, such as "CL_SAY" or "name". */
const char *rule_message_name(const struct rule *rule);
bool rule_covers_route(const struct rule *rule, const char *route);
