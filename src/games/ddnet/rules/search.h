/* Looking for a rule's `contains`, `matches` and `words` in one text. */
#pragma once

#include "games/ddnet/rules/fold.h"
#include "games/ddnet/rules/rule.h"

/* What one thread needs for searches. It stays where it was set up. */
struct searcher {
    pcre2_match_data *match_data;
    pcre2_match_context *limits;
    uint32_t items_left; /* To the search at hand. */
};

enum finding {
    FOUND_NOTHING,
    FOUND_UNKNOWN, /* All else is there, but the pattern ran out of steps. */
    FOUND_ALL,
};

/* Fails only for lack of memory; call searcher_fini() either way. */
bool searcher_init(struct searcher *searcher);
void searcher_fini(struct searcher *searcher);

/*
 * `text` has FOLD_TEXT_MAX bytes at most. `hits` is NULL, or has a flag for each of them: those of
 * every match are set, and where a pattern gives up, all that it has not searched.
 */
enum finding search_text(struct searcher *searcher, const struct rule *rule, const char *text,
                         bool hits[]);
