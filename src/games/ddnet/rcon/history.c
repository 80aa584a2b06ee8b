#include "games/ddnet/rcon/history.h"

#include "base/clock.h"
#include "games/ddnet/rcon/report.h"
#include "games/ddnet/stream/inject.h"
#include "model/history.h"

static void print_entry(struct protocol_context *ctx, const struct history_entry *entry,
                        bool show_addresses)
{
    const struct history_facts *facts = &entry->facts;
    const struct command_type *type = &command_types[facts->action];
    struct command_text author =
        command_author_text(entry->by, show_addresses, facts->level, entry->login);
    char line[2 * sizeof *entry];
    struct writer w = writer_of(line, sizeof line);

    writer_printf(&w, "%.19sZ %s %s", time_text(facts->place.at_ms).text, type->name,
                  show_addresses ? span_text(&facts->target).text : "(address hidden)");
    writer_text(&w, command_names_text(&entry->names).text);
    if (type->takes & TAKES_DURATION)
        writer_printf(
            &w, " %s",
            command_term_text(facts->until_ms - facts->place.at_ms, facts->until_ms).text);
    if (entry->destination[0])
        writer_printf(&w, " to %s", entry->destination);
    writer_printf(&w, " on %s%s%s", entry->instance, entry->route[0] ? "/" : "", entry->route);
    writer_printf(&w, "%s%s", *author.text ? "," : "", author.text);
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
