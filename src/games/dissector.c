#include "games/dissector.h"

#include "base/parse.h"
#include "games/game.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { PATTERN_MAX = 100 };

const struct dissector *dissector_at(const struct game *chosen, size_t index)
{
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->dissector && (chosen == game_list[i] || chosen == &auto_game) &&
            index-- == 0)
            return game_list[i]->dissector;
    return NULL;
}

static bool next_pattern(const char **list, char pattern[PATTERN_MAX + 1])
{
    const char *start = *list + strspn(*list, ", ");
    size_t len = strcspn(start, ", ");

    snprintf(pattern, PATTERN_MAX + 1, "%.*s", (int)MIN(len, PATTERN_MAX), start);
    *list = start + len;
    return len > 0;
}

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

bool message_list_holds(const char *list, const char *name)
{
    for (char pattern[PATTERN_MAX + 1]; next_pattern(&list, pattern);)
        if (matches(pattern, name))
            return true;
    return false;
}

static bool is_shown(struct nearest *nearest)
{
    const struct dissector *each;
    const char *name;

    for (size_t d = 0; (each = dissector_at(&auto_game, d)); d++) {
        for (size_t i = 0; (name = each->name_at(i)); i++) {
            if (matches(nearest->typed, name))
                return true;
            nearest_offer(nearest, name);
        }
    }
    return matches(nearest->typed, DATAGRAM_NAME);
}

bool message_list_check(const char *list, struct error *err)
{
    bool any = false;

    for (char pattern[PATTERN_MAX + 1]; next_pattern(&list, pattern); any = true) {
        struct nearest nearest = { .typed = pattern };

        if (is_shown(&nearest))
            continue;
        if (nearest.best)
            return error_set(err, "\"%s\" is not a message (did you mean \"%s\"?)", pattern,
                             nearest.best);
        return error_set(err, "\"%s\" is not a message (use names such as sv_chat or snap*)",
                         pattern);
    }
    return any || error_set(err, "\"\" names no message (use names such as sv_chat or snap*)");
}
