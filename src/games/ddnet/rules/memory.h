/* What each rule remembers of a player: their recent messages, for `over`. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/state.h"

enum {
    RULE_RATES_MAX = 32, /* Rules with `over`. */
    RULE_OVER_MAX = 256,
};

struct rule_sighting {
    uint64_t at_ns;
    uint64_t line; /* A hash of its text, for `repeats`. */
};

struct rule_memory {
    struct rule_memory *next;
    uint64_t rule_id;
    uint64_t request; /* The last request for a name or clan that it has seen, by its number. */
    size_t count;
    size_t capacity;
    struct rule_sighting *sightings; /* Newest first. */
};

/* Reads "5 in 10s" into the rule. */
bool rule_parse_rate(struct rule *rule, const char *text, struct error *err);

/* This player's, made if need be. NULL without memory. */
struct rule_memory *ddnet_rule_memory(struct protocol_context *ctx, const struct rule *rule);
/*
 * For a rule with `over`: notes the message if it `is_new`, and says whether the player is past the
 * rate. `text` may be NULL unless the rule `repeats`.
 */
bool ddnet_rule_is_over(struct protocol_context *ctx, const struct rule *rule, const char *text,
                        bool is_new);
/* After a reload, forgets what the rules that are gone knew of the route's players. */
void ddnet_rule_memories_review(struct protocol_context *ctx);
void ddnet_rule_memories_free(struct ddnet_player *player);
/* Each is a record of this number. */
void ddnet_rule_memories_keep(struct protocol_context *ctx, struct saved *saved, uint32_t number);
