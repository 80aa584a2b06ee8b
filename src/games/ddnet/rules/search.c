#include "games/ddnet/rules/search.h"

#include "games/ddnet/rules/words.h"

#include <string.h>

/*
 * Players choose the text, so a pattern that backtracks must give up. PCRE2 counts steps afresh at
 * each place in the text, so we count the items of the pattern that a whole search tries.
 */
enum { MATCH_STEPS_MAX = 10000, SEARCH_ITEMS_MAX = 1000000 };

/* The text as it was typed, or one reading of it. */
struct view {
    const char *text;
    size_t len;
    const struct folded *folded; /* NULL as typed. */
    bool *hits;
};

static int count_item(pcre2_callout_block *item, void *arg)
{
    struct searcher *searcher = arg;

    (void)item;
    if (searcher->items_left == 0)
        return PCRE2_ERROR_MATCHLIMIT;
    searcher->items_left--;
    return 0;
}

bool searcher_init(struct searcher *searcher)
{
    searcher->match_data = pcre2_match_data_create(1, NULL);
    searcher->limits = pcre2_match_context_create(NULL);
    if (!searcher->match_data || !searcher->limits)
        return false;
    pcre2_set_match_limit(searcher->limits, MATCH_STEPS_MAX);
    pcre2_set_callout(searcher->limits, count_item, searcher);
    return true;
}

void searcher_fini(struct searcher *searcher)
{
    pcre2_match_data_free(searcher->match_data);
    pcre2_match_context_free(searcher->limits);
}

/* The first character that begins at this byte of the folded text, or later. */
static size_t character_at(const struct folded *folded, size_t at)
{
    size_t low = 0;

    for (size_t high = folded->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (folded->characters[middle].at < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void mark(const struct view *view, size_t start, size_t end)
{
    if (!view->hits || start >= end)
        return;
    if (view->folded)
        fold_mark(view->folded, character_at(view->folded, start), character_at(view->folded, end),
                  view->hits);
    else
        memset(view->hits + start, true, end - start);
}

static bool find_part(const struct view *view, const char *part)
{
    const char *first = strstr(view->text, part);

    for (const char *at = first; at && view->hits && *part; at = strstr(at + 1, part))
        mark(view, (size_t)(at - view->text), (size_t)(at - view->text) + strlen(part));
    return first != NULL;
}

static enum finding find_pattern(struct searcher *searcher, const struct view *view,
                                 const pcre2_code *pattern)
{
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(searcher->match_data);
    enum finding finding = FOUND_NOTHING;
    uint32_t options = 0;
    size_t from = 0;

    do {
        int result = pcre2_match(pattern, (PCRE2_SPTR)view->text, view->len, from, options,
                                 searcher->match_data, searcher->limits);

        if (result < PCRE2_ERROR_NOMATCH) {
            mark(view, from, view->len);
            return MAX(finding, FOUND_UNKNOWN);
        }
        if (result < 0)
            break;
        finding = FOUND_ALL;
        mark(view, span[0], span[1]);
        if (options && span[1] <= from)
            break;
        from = span[1];
        options = PCRE2_NOTEMPTY_ATSTART;
    } while (view->hits && from < view->len);
    return finding;
}

enum finding search_text(struct searcher *searcher, const struct rule *rule, const char *text,
                         bool hits[])
{
    struct view view = { text, strlen(text), NULL, hits };
    bool has_part = !rule->contains || find_part(&view, rule->contains);
    bool has_words = !rule->words;
    enum finding pattern = rule->matches ? FOUND_NOTHING : FOUND_ALL;
    struct folded folded;

    if (!has_part && !rule->folds)
        return FOUND_NOTHING;
    searcher->items_left = SEARCH_ITEMS_MAX;
    /* Also with `fold`, which so loses no match of \p{Cyrillic} or of an invisible character. */
    if (rule->matches)
        pattern = find_pattern(searcher, &view, rule->matches);
    for (enum fold_reading reading = FOLD_PLAIN;
         (rule->folds || rule->words) && reading < FOLD_READINGS; reading++) {
        fold_text(&folded, text, reading);
        view = (struct view){ folded.text, folded.len, &folded, hits };
        if (rule->folded_contains)
            has_part |= find_part(&view, rule->folded_contains);
        if (rule->folded_matches && (hits || pattern != FOUND_ALL)) {
            enum finding finding = find_pattern(searcher, &view, rule->folded_matches);

            pattern = MAX(pattern, finding);
        }
        if (rule->words)
            has_words |= word_list_find(rule->words, &folded, hits);
        if (!folded.is_doubtful)
            break;
    }
    return has_part && has_words ? pattern : FOUND_NOTHING;
}
