/* What a search word finds among the sanctions, for every front end alike. */
#pragma once

#include "base/span.h"
#include "moderation/sanction.h"

struct sanction_search {
    char word[SEARCH_MAX + 1]; /* Empty finds all. */
    bool hides_addresses;
    bool is_range;
    struct span range;
};

/* With hides_addresses it passes over the range and `by`, so that neither can be guessed. */
struct sanction_search sanction_search_of(const char *word, bool hides_addresses);
/* A range finds those that overlap it, and any other word those that have it in some text. */
bool sanction_search_finds(const struct sanction_search *search, const struct sanction *sanction);
