#include "games/ddnet/rcon/report.h"

#include "base/clock.h"
#include "games/ddnet/moderation/roster.h"
#include "games/ddnet/stream/inject.h"
#include "model/history.h"

#include <stdio.h>
#include <string.h>

/* A list ends early once this much waits to be sent, so that there is room to say so. */
enum { LIST_BYTES_MAX = DDNET_BACKLOG_BYTES_MAX / 2 };
enum { SANCTIONS_PER_PAGE = 20 };

struct ddnet_scope_text ddnet_scope_text(const struct protocol_context *ctx)
{
    const struct route_spec *spec = ctx->route->spec;
    struct ddnet_scope_text scope;

    if (ddnet_settings_of(spec)->rcon_scope == RCON_SCOPE_ROUTE)
        snprintf(scope.text, sizeof scope.text, "scope: route %s", spec->name);
    else
        snprintf(scope.text, sizeof scope.text, "scope: %s",
                 ddnet_settings_of(spec)->rcon_scope == RCON_SCOPE_ALL ? "all" : "none");
    return scope;
}

static bool has_room(const struct protocol_context *ctx)
{
    return ddnet_player_of(ctx)->streams[DOWN].backlog.bytes < LIST_BYTES_MAX;
}

static void print_left_out(struct protocol_context *ctx, size_t count)
{
    if (count > 0)
        ddnet_console_print(ctx, "proxy:   and %zu more, which `midlane ctl` lists", count);
}

static void print_session(struct protocol_context *ctx, const struct session_info *info,
                          bool show_addresses)
{
    const struct ddnet_player *player = ddnet_roster_by_session(ddnet_route_of(ctx), info->id);
    char id[16] = "";

    if (player && player->game_id >= 0)
        snprintf(id, sizeof id, " id=%d", player->game_id);
    ddnet_console_print(ctx, "proxy:   route=%s%s addr=%s protocol=%s name='%s'", info->route, id,
                        show_addresses ? addr_text(&info->client).text : "hidden", info->protocol,
                        info->name);
}

static void print_sessions(struct protocol_context *ctx, const struct session_list *list,
                           bool show_addresses)
{
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        count += !list->items[i].passing;
    ddnet_console_print(ctx, "proxy: %s on this instance (%s)",
                        command_count_text(count, "player").text, ddnet_scope_text(ctx).text);
    for (size_t i = 0; i < list->count && has_room(ctx); i++) {
        if (!list->items[i].passing) {
            print_session(ctx, &list->items[i], show_addresses);
            count--;
        }
    }
    print_left_out(ctx, count);
}

static void print_found(struct protocol_context *ctx, const struct command *command,
                        const struct found_players *found, bool show_addresses)
{
    size_t count = found->count + found->left_out;

    ddnet_console_print(ctx, "proxy: found %s like '%s' (%s)",
                        command_count_text(count, "player").text, command->search,
                        ddnet_scope_text(ctx).text);
    for (size_t i = 0; i < found->count && has_room(ctx); i++, count--) {
        const struct found_player *player = &found->items[i];

        ddnet_console_print(ctx, "proxy:   instance=%s route=%s addr=%s name='%s'",
                            player->instance, *player->route ? player->route : "?",
                            show_addresses ? addr_text(&player->client).text : "hidden",
                            player->name);
    }
    if (count > 0)
        ddnet_console_print(ctx, "proxy:   and %zu more (type more of the name)", count);
    if (found->cut_off)
        ddnet_console_print(ctx, "proxy: NATS is unreachable, so other instances may have changed");
}

static bool is_listed(const struct protocol_context *ctx, const struct sanction *sanction)
{
    const struct route_spec *spec = ctx->route->spec;

    return (sanction->until_ms == 0 || sanction->until_ms > ctx->unix_ms) &&
           (ddnet_settings_of(spec)->rcon_scope == RCON_SCOPE_ALL ||
            strcmp(sanction->route, spec->name) == 0);
}

static void print_sanction(struct protocol_context *ctx, const struct sanction *sanction,
                           bool show_addresses)
{
    struct command_text author =
        command_author_text(sanction->by, show_addresses, sanction->level, sanction->login);
    struct command_text names = command_names_text(&sanction->names);

    ddnet_console_print(
        ctx, "proxy:   %s %s %s on %s%s%s%s%s%s%s", sanction_kind_name(sanction->kind),
        show_addresses ? cidr_text(&sanction->range).text : "(address hidden)",
        command_term_text(sanction->until_ms - ctx->unix_ms, sanction->until_ms).text,
        *sanction->route ? sanction->route : "all routes", *names.text ? ", for" : "", names.text,
        *author.text ? "," : "", author.text, *sanction->reason ? ": " : "", sanction->reason);
}

static void print_page_number(struct protocol_context *ctx, const char *word, size_t page,
                              size_t pages)
{
    const char *quote = strchr(word, ' ') ? "\"" : "";

    if (page < pages)
        ddnet_console_print(ctx, "proxy: page %zu of %zu; older ones: proxy_bans %s%s%s%s%zu", page,
                            pages, quote, word, quote, *word ? " " : "", page + 1);
    else if (page > pages)
        ddnet_console_print(ctx, "proxy: there is no page %zu; the last is %zu", page, pages);
    else if (pages > 1)
        ddnet_console_print(ctx, "proxy: page %zu of %zu", page, pages);
}

static void print_sanctions(struct protocol_context *ctx, const struct command *command,
                            const struct command_result *result, bool show_addresses)
{
    size_t count = 0;
    size_t bans = 0;
    size_t page = MAX(command->page, 1);
    const char *word = command->search;

    for (size_t i = 0; i < result->count; i++) {
        if (is_listed(ctx, result->sanctions[i])) {
            count++;
            bans += result->sanctions[i]->kind == SANCTION_BAN;
        }
    }
    ddnet_console_print(ctx, "proxy: %s and %s in force%s%s%s (%s)",
                        command_count_text(bans, "ban").text,
                        command_count_text(count - bans, "mute").text, *word ? " for '" : "", word,
                        *word ? "'" : "", ddnet_scope_text(ctx).text);
    for (size_t i = result->count, seen = 0; i-- > 0 && seen / SANCTIONS_PER_PAGE < page;)
        if (is_listed(ctx, result->sanctions[i]) && seen++ / SANCTIONS_PER_PAGE + 1 == page)
            print_sanction(ctx, result->sanctions[i], show_addresses);
    print_page_number(ctx, word, page,
                      MAX((count + SANCTIONS_PER_PAGE - 1) / SANCTIONS_PER_PAGE, 1));
}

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

static void print_history(struct protocol_context *ctx, const struct command_result *result,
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

static void write_remarks(struct writer *w, const struct command *command,
                          const struct command_result *result)
{
    bool lifts = command->kind == COMMAND_UNBAN || command->kind == COMMAND_UNMUTE;

    if (result->elsewhere)
        writer_printf(w, ", %zu of them on other instances", result->elsewhere);
    if (result->missed)
        writer_printf(w, "; %s could not be reached",
                      command_count_text(result->missed, "other player").text);
    if (result->spared)
        writer_printf(w, "; left alone: %s of a higher level",
                      command_count_text(result->spared, lifts ? "sanction" : "player").text);
    else if (result->still_covered)
        writer_text(w, "; another one still covers it");
    if (result->shared)
        writer_text(w, "; the other instances were told");
    if (result->silent)
        writer_text(w, "; not every instance answered");
}

static void print_action(struct protocol_context *ctx, const struct ddnet_request *request,
                         const struct command_result *result, bool show_addresses)
{
    struct span_text range = span_text(&request->command.target.range);
    char target[sizeof range.text + 32];
    size_t count = result->silent && result->count == 0 ? COUNT_UNKNOWN : result->count;
    char remarks[256];
    struct writer w = writer_of(remarks, sizeof remarks);

    if (request->type.form.target == AT_IP)
        snprintf(target, sizeof target, "%s", range.text);
    else if (show_addresses)
        snprintf(target, sizeof target, "%s (id %d)", range.text, request->game_id);
    else
        snprintf(target, sizeof target, "the address of id %d", request->game_id);
    write_remarks(&w, &request->command, result);
    ddnet_console_print(ctx, "proxy: %s%s (%s)",
                        command_done_text(&request->command, target, count).text, writer_finish(&w),
                        ddnet_scope_text(ctx).text);
    if (result->replaced.id)
        ddnet_console_print(
            ctx, "proxy: it replaced %s%s%s",
            command_sanction_text(&result->replaced, ctx->unix_ms, show_addresses).text,
            *result->replaced.reason ? ": " : "", result->replaced.reason);
}

void ddnet_rcon_report(struct protocol_context *ctx, const struct ddnet_request *request,
                       const struct command_result *result, bool show_addresses)
{
    static const char *const failures[] = {
        [COMMAND_NOT_FOUND] = "no such player, destination or sanction",
        [COMMAND_UNSUPPORTED] = "not possible for that player",
        [COMMAND_UNREACHABLE] = "the destination is not answering",
        [COMMAND_FAILED] = "see the proxy's log",
    };

    /* An error's own text may hold an address, unless it is of an obstacle, a level or the history.
     */
    if (result->status != COMMAND_DONE)
        ddnet_console_print(ctx, "proxy: %s failed: %s (%s)", request->type.form.name,
                            show_addresses || result->obstacle != OBSTACLE_NONE ||
                                    result->status == COMMAND_OUTRANKED ||
                                    request->command.kind == COMMAND_HISTORY
                                ? result->error.text
                                : failures[result->status],
                            ddnet_scope_text(ctx).text);
    else if (request->command.kind == COMMAND_SESSIONS)
        print_sessions(ctx, &result->sessions, show_addresses);
    else if (request->command.kind == COMMAND_HISTORY)
        print_history(ctx, result, show_addresses);
    else if (request->command.kind == COMMAND_SANCTIONS)
        print_sanctions(ctx, &request->command, result, show_addresses);
    else if (request->command.kind == COMMAND_FIND)
        print_found(ctx, &request->command, result->found, show_addresses);
    else
        print_action(ctx, request, result, show_addresses);
}
