#include "moderation/sanction_search.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

struct sanction_search sanction_search_of(const char *word, bool hides_addresses)
{
    struct sanction_search search = { .hides_addresses = hides_addresses };
    struct error ignored;

    text_copy(search.word, sizeof search.word, word);
    search.is_range = !hides_addresses && span_parse(word, &search.range, &ignored);
    return search;
}

bool sanction_search_finds(const struct sanction_search *search, const struct sanction *sanction)
{
    const char *word = search->word;

    if (search->is_range) {
        struct span range = span_of_cidr(&sanction->range);

        return span_overlaps(&search->range, &range);
    }
    if (!*word || strcasecmp(word, sanction_kind_name(sanction->kind)) == 0 ||
        strcasestr(sanction->reason, word) || strcasestr(sanction->login, word) ||
        strcasestr(sanction->route, word))
        return true;
    for (const char *name = NULL; (name = name_list_next(&sanction->names, name));)
        if (strcasestr(name, word))
            return true;
    return !search->hides_addresses &&
           (strcasestr(sanction->by, word) || strcasestr(cidr_text(&sanction->range).text, word));
}
