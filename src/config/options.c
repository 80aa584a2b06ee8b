#include "config/options.h"

#include "base/json.h"
#include "config/option_rows.h"
#include "config/types.h"
#include "games/game.h"

#include <string.h>

const struct option_row *option_at(size_t index)
{
    const struct option_table *table = &options_before_games;

    for (size_t next = 0; index >= table->count; next++) {
        if (table == &options_after_games)
            return NULL;
        index -= table->count;
        table = game_list[next] ? &game_list[next]->options : &options_after_games;
    }
    return &table->rows[index];
}

const struct option_row *option_find(const char *key)
{
    const struct option_row *option;
    size_t i = 0;

    while ((option = option_at(i)) && strcmp(option->key, key) != 0)
        i++;
    return option;
}

void *option_field(const struct option_row *option, const struct config *config,
                   const struct route_spec *route)
{
    char *owner = option->scope == SCOPE_PROCESS ? (char *)config : (char *)route;

    if (option->field.in_settings)
        owner = game_settings(option->field.game, route);
    return owner + option->field.offset;
}

void option_write_help(struct writer *w, const struct option_row *option)
{
    for (size_t i = 0; option->type == &type_protocol && game_list[i]; i++)
        writer_printf(w, "%s%s", game_list[i]->name,
                      !game_list[i + 1]  ? ". "
                      : game_list[i + 2] ? ", "
                                         : " or ");
    writer_text(w, option->help);
}

bool option_needs_restart(const struct option_row *option, const struct config *running,
                          const struct config *next)
{
    const void *before;
    const void *after;

    if (!option->field.needs_restart)
        return false;
    before = option_field(option, running, NULL);
    after = option_field(option, next, NULL);
    if (option->type->same)
        return !option->type->same(before, after);
    return memcmp(before, after, option->field.size) != 0;
}

json_t *option_show(const struct option_row *option, const struct config *config,
                    const struct route_spec *route)
{
    const void *field = option_field(option, config, route);

    if (option->type->choices)
        return json_text(option->type->choices[*(const unsigned *)field]);
    return option->type->show ? option->type->show(field) : json_null();
}
