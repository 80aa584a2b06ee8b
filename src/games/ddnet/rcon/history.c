#include "games/ddnet/rcon/history.h"

#include "base/clock.h"
#include "games/ddnet/rcon/report.h"
#include "games/ddnet/stream/inject.h"
#include "model/history.h"

enum { NAMES_SHOWN_MAX = 3 };

static void write_names(struct writer *w, const struct name_list *names)
{
    size_t count = 0;

    for (const char *name = NULL; (name = name_list_next(names, name));)
        if (count++ < NAMES_SHOWN_MAX)
            writer_printf(w, " '%s'", name);
    if (count > NAMES_SHOWN_MAX)
        writer_text(w, " and others");
}

/* `by` holds an address too. */
static void write_author(struct writer *w, const struct history_entry *entry, bool show_addresses)
{
    const char *level = level_name(entry->facts.level);

    if (entry->login[0])
        writer_printf(w, ", by %s%s%s", level ? level : "", level ? " " : "", entry->login);
    else if (show_addresses || entry->facts.level == LEVEL_RULE)
        writer_printf(w, ", by %s", entry->by);
    else if (level)
        writer_printf(w, ", by %s", level);
}

static void print_entry(struct protocol_context *ctx, const struct history_entry *entry,
                        bool show_addresses)
{
    const struct history_facts *facts = &entry->facts;
    const struct command_type *type = &command_types[facts->action];
    char line[2 * sizeof *entry];
    struct writer w = writer_of(line, sizeof line);

    writer_printf(&w, "%.19sZ %s %s", time_text(facts->place.at_ms).text, type->name,
                  show_addresses ? span_text(&facts->target).text : "(address hidden)");
    write_names(&w, &entry->names);
    if (type->takes & TAKES_DURATION)
        writer_printf(
            &w, " %s",
            command_term_text(facts->until_ms - facts->place.at_ms, facts->until_ms).text);
    if (entry->destination[0])
        writer_printf(&w, " to %s", entry->destination);
    writer_printf(&w, " on %s%s%s", entry->instance, entry->route[0] ? "/" : "", entry->route);
    write_author(&w, entry, show_addresses);
    if (entry->reason[0])
        writer_printf(&w, ": %s", entry->reason);
    ddnet_console_print(ctx, "proxy:   %s", writer_finish(&w));
}

void ddnet_rcon_print_history(struct protocol_context *ctx, const struct command_result *result,
                              bool show_addresses)
{
    size_t shown = MIN(result->count, HISTORY_SHOWN_MAX);

    ddnet_console_print(ctx, "proxy: %zu %s in the history%s (%s)", result->count,
                        result->count == 1 ? "entry" : "entries",
                        result->count > 1 ? ", newest first" : "", ddnet_scope_text(ctx).text);
    for (size_t i = 0; i < shown; i++)
        print_entry(ctx, &result->history[i], show_addresses);
    if (result->count > shown)
        ddnet_console_print(ctx, "proxy:   and %zu older, which `midlane ctl history` lists",
                            result->count - shown);
}
