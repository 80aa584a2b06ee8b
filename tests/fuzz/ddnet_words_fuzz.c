/* A chat line, a pattern and a word list, with a line feed after each of the first two. */
#include "fuzz.h"

#include "base/text.h"
#include "games/ddnet/rules/search.h"
#include "games/ddnet/rules/words.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_folding(const char *line)
{
    struct folded folded;

    for (enum fold_reading reading = FOLD_PLAIN; reading < FOLD_READINGS; reading++) {
        fold_text(&folded, line, reading);
        require(folded.count <= strlen(line) && folded.len == strlen(folded.text) &&
                utf8_valid(folded.text, folded.len));
    }
}

/* A line is found by the list that holds just that line, unless nothing in it shows. */
static void check_own_list(const char *line)
{
    struct error err;
    struct word_list *list = word_list_parse(line, strlen(line), &err);
    struct folded folded;

    fold_text(&folded, line, FOLD_PLAIN);
    if (list && !strpbrk(line, "#\r") && strspn(folded.text, " ") < folded.len)
        require(word_list_find(list, &folded, NULL));
    word_list_free(list);
}

static void check_search(const struct rule *rule, const char *line)
{
    bool *hits = calloc(MAX(strlen(line), 1), sizeof *hits);
    struct searcher searcher;

    require(hits && searcher_init(&searcher));
    require(search_text(&searcher, rule, line, hits) == search_text(&searcher, rule, line, NULL));
    searcher_fini(&searcher);
    free(hits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct rule_set *set = rule_set_new(1);
    char *rest = text;
    char *line = strsep(&rest, "\n");
    const char *pattern = strsep(&rest, "\n");
    struct error err;

    require(line && set);
    line[strnlen(line, FOLD_TEXT_MAX)] = 0;
    check_folding(line);
    check_own_list(line);
    if (rest)
        set->rules[0].words =
            word_list_parse(data + (rest - text), size - (size_t)(rest - text), &err);
    if (pattern && rule_compile(set->rules, pattern, strlen(pattern), &err))
        rule_fold(set->rules, pattern, &err);
    check_search(set->rules, line);
    rule_set_unref(set);
    free(text);
    return 0;
}
