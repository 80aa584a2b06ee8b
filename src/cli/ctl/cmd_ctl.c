/* `midlane ctl`: the admin API from a terminal. This file reads the command line. */
#include "cli/ctl/cmd_ctl.h"

#include "base/parse.h"
#include "cli/ctl/bans.h"
#include "cli/ctl/commands.h"
#include "cli/ctl/history.h"
#include "cli/ctl/routes.h"
#include "cli/ctl/sanctions.h"
#include "cli/ctl/sessions.h"
#include "cli/ctl/watch.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "services/admin/token.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS_VARIABLE "MIDLANE_ADMIN"
#define FLAG(flag) (1U << CTL_##flag)
#define MANY SIZE_MAX

enum { SANCTION_FLAGS = FLAG(ROUTE) | FLAG(REASON) | FLAG(FOR) };

struct subcommand {
    const char *name;
    char synopsis[48];
    size_t min_arguments;
    size_t max_arguments;
    unsigned flags;
    ctl_subcommand *run;
    const char *summary;
    enum command_kind kind;
};

/* The entry with no name stands for the rows of command_types[] that have a `ctl_help`. */
static const struct subcommand subcommands[] = {
    { "routes", "[NAME]", 0, 1, 0, ctl_routes, "List the routes, or show all of one" },
    { "add-route", "NAME LISTEN SERVER [KEY=VALUE...]", 3, MANY, 0, ctl_add_route,
      "Start a route" },
    { "remove-route", "NAME", 1, 1, 0, ctl_remove_route, "Stop a route and end its sessions" },
    { "drain", "ROUTE|--all [--wait]", 0, 1, FLAG(WAIT) | FLAG(ALL), ctl_drain, "Refuse newcomers",
      COMMAND_DRAIN },
    { "undrain", "ROUTE|--all", 0, 1, FLAG(ALL), ctl_drain, "Take them again", COMMAND_UNDRAIN },
    { "sessions", "[ID] [--route NAME] [--ip CIDR]", 0, 1, FLAG(ROUTE) | FLAG(IP), ctl_sessions,
      "List the sessions, or show all of one" },
    { "find", "NAME", 1, 1, 0, ctl_find, "Say where a player is, on any instance" },
    { "netem", "ROUTE|ID [SPEC]", 0, 2,
      FLAG(ROUTE) | FLAG(SESSION) | FLAG(UP) | FLAG(DOWN) | FLAG(RESTORE), ctl_netem,
      "Show or change a link" },
    { NULL },
    { "ban", "CIDR|ID [REASON] [--for TIME]", 1, MANY, SANCTION_FLAGS, ctl_impose,
      "Ban an address, a range or a session", COMMAND_BAN },
    { "mute", "CIDR|ID [REASON] [--for TIME]", 1, MANY, SANCTION_FLAGS, ctl_impose, "Mute one",
      COMMAND_MUTE },
    { "unban", "CIDR|SANCTION", 1, 1, FLAG(ROUTE), ctl_lift, "Lift a ban", COMMAND_UNBAN },
    { "unmute", "CIDR|SANCTION", 1, 1, FLAG(ROUTE), ctl_lift, "Lift a mute", COMMAND_UNMUTE },
    { "sanctions", "[WORD] [--route NAME] [--ip CIDR]", 0, 1, FLAG(ROUTE) | FLAG(IP), ctl_sanctions,
      "List or search the bans and mutes" },
    { "import-bans", "FILE [--route NAME] [--for TIME]", 1, 1, SANCTION_FLAGS, ctl_import_bans,
      "Take a bans.cfg or a list of addresses", COMMAND_BAN },
    { "export-bans", "[FILE] [--route NAME]", 0, 1, FLAG(ROUTE), ctl_export_bans,
      "Write the bans as a bans.cfg" },
    { "history", "[--ip CIDR] [--by WHO] [--name NAME]", 0, 0,
      FLAG(IP) | FLAG(BY) | FLAG(NAME) | FLAG(LIMIT), ctl_history,
      "List past kicks, bans, mutes and moves" },
    { "events", "[--route NAME] [--session ID]", 0, 0,
      FLAG(ROUTE) | FLAG(SESSION) | FLAG(ONLY) | FLAG(HIDE), ctl_events,
      "Print what happens, until Ctrl-C" },
    { "reload", "", 0, 0, 0, ctl_reload, "Read the config file again" },
    { "upgrade", "", 0, 0, 0, ctl_upgrade, "Run the program now installed, keeping every player" },
    { "stats", "[--route NAME]", 0, 0, FLAG(ROUTE), ctl_stats, "Counts, drops and added delay" },
    { "metrics", "", 0, 0, 0, ctl_metrics, "Print the Prometheus metrics" },
    { "rules", "", 0, 0, 0, ctl_rules, "List the rules, and how often each has matched" },
    { "presets", "", 0, 0, 0, ctl_presets, "List the link presets" },
    { "health", "", 0, 0, 0, ctl_health, "Exit with 0 if midlane answers" },
};

static const struct flag command_flags[CTL_FLAGS] = {
    [CTL_ROUTE] = { "route", 0, "NAME", "Only this route. Without it, a sanction holds on all" },
    [CTL_IP] = { "ip", 0, "CIDR", "Only what concerns this address or range" },
    [CTL_BY] = { "by", 0, "WHO", "For history: only what this login or level did" },
    [CTL_NAME] = { "name", 0, "NAME", "For history: only what hit a player with this in the name" },
    [CTL_LIMIT] = { "limit", 0, "N", "For history: the newest N in place of 100; 0 for all" },
    [CTL_SESSION] = { "session", 0, "ID", "For events: add this session's decoded messages" },
    [CTL_REASON] = { "reason", 0, "TEXT", "What the player is told" },
    [CTL_FOR] = { "for", 0, "TIME", "How long a sanction lasts: 30s, 10m, 7d; bare, in minutes" },
    [CTL_UP] = { "up", 0, "SPEC", "For netem: the link from client to server" },
    [CTL_DOWN] = { "down", 0, "SPEC", "For netem: the link from server to client" },
    [CTL_RESTORE] = { "restore", 0, NULL, "For netem: undo the changes" },
    [CTL_ADDRESS] = { "address", 0, NULL, "Move it to another address of the source pool too" },
    [CTL_WAIT] = { "wait", 0, NULL, "For drain: return once the last session has ended" },
    [CTL_ALL] = { "all", 0, NULL, "For drain and undrain: every route" },
    [CTL_ONLY] = { "only", 0, "NAMES", "With --session: show only these messages" },
    [CTL_HIDE] = { "hide", 0, "NAMES", "With --session: leave these messages out" },
};

struct subcommand_list {
    struct subcommand items[ARRAY_LEN(subcommands) + COMMAND_KINDS];
    size_t count;
};

static void add_commands(struct subcommand_list *list)
{
    for (enum command_kind kind = 0; kind < COMMAND_KINDS; kind++) {
        const struct command_type *row = &command_types[kind];
        const char *target = !row->session_path ? "ROUTE" : row->route_path ? "ROUTE|ID" : "ID";
        bool destination = row->takes & TAKES_DESTINATION;
        bool reason = row->takes & TAKES_REASON;
        bool duration = row->takes & TAKES_DURATION;
        struct subcommand item = { row->name,
                                   "",
                                   1 + destination,
                                   reason ? MANY : 1U + destination,
                                   (reason ? FLAG(REASON) : 0) | (duration ? FLAG(FOR) : 0) |
                                       (row->takes & TAKES_REBIND ? FLAG(ADDRESS) : 0),
                                   ctl_command,
                                   row->ctl_help,
                                   kind };

        snprintf(item.synopsis, sizeof item.synopsis, "%s%s%s%s%s", target,
                 destination ? " ROUTE" : "", reason ? " [REASON]" : "",
                 duration ? " [--for TIME]" : "", row->takes & TAKES_REBIND ? " [--address]" : "");
        if (row->ctl_help)
            list->items[list->count++] = item;
    }
}

static struct subcommand_list list_subcommands(void)
{
    struct subcommand_list list = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(subcommands); i++) {
        if (subcommands[i].name)
            list.items[list.count++] = subcommands[i];
        else
            add_commands(&list);
    }
    return list;
}

static const char *describe_subcommands(const struct subcommand_list *list, char *out, size_t size)
{
    struct writer w = writer_of(out, size);

    writer_text(&w,
                "Operates a midlane that runs with --admin, with the token in " ADMIN_TOKEN_VARIABLE
                ".\nID is a session's number, and CIDR may be FIRST-LAST too.\n\nCommands:");
    for (size_t i = 0; i < list->count; i++) {
        const struct subcommand *row = &list->items[i];

        writer_printf(&w, "\n  %s %-*s  %s", row->name, 43 - (int)strlen(row->name), row->synopsis,
                      row->summary);
    }
    return writer_finish(&w);
}

static const struct subcommand *find_subcommand(struct ctl *ctl, const struct subcommand_list *list,
                                                const char *name)
{
    struct nearest nearest = { .typed = name };

    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(name, list->items[i].name) == 0)
            return &list->items[i];
        nearest_offer(&nearest, list->items[i].name);
    }
    if (nearest.best)
        ctl_misused(ctl, "\"%.100s\" is not a command (did you mean \"%s\"?)", name, nearest.best);
    else
        ctl_misused(ctl, "\"%.100s\" is not a command (midlane ctl --help lists them)", name);
    return NULL;
}

static bool check_usage(struct ctl *ctl, const struct subcommand *row)
{
    const char *space = *row->synopsis ? " " : "";

    for (unsigned i = 0; i < CTL_FLAGS; i++)
        if (ctl->given[i] && !(row->flags & 1U << i))
            return ctl_misused(ctl, "%s has no use for --%s (usage: midlane ctl %s%s%s)", row->name,
                               command_flags[i].name, row->name, space, row->synopsis);
    if (ctl->argument_count > row->max_arguments)
        return ctl_misused(ctl, "unexpected argument \"%.100s\" (usage: midlane ctl %s%s%s)",
                           ctl->arguments[row->max_arguments], row->name, space, row->synopsis);
    return ctl->argument_count >= row->min_arguments ||
           ctl_misused(ctl, "an argument is missing (usage: midlane ctl %s %s)", row->name,
                       row->synopsis);
}

static bool prepare_client(struct ctl *ctl, const char *address, struct admin_token *token)
{
    const char *source = address ? "--admin" : ADDRESS_VARIABLE;

    if (!address)
        address = getenv(ADDRESS_VARIABLE);
    if (!address || !*address)
        return ctl_misused(ctl, "where is the admin API? (use --admin HOST:PORT, or set %s)",
                           ADDRESS_VARIABLE);
    /* An error would quote it. */
    if (strchr(address, '#'))
        return ctl_misused(ctl,
                           "%s is the dashboard's link (use its HOST:PORT, and put the token "
                           "in %s)",
                           source, ADMIN_TOKEN_VARIABLE);
    if (!admin_token_read(token, &ctl->err))
        return false;
    if (http_client_init(&ctl->client, address, token->text[0] ? token->text : NULL, &ctl->err))
        return true;
    return ctl_misused(ctl, "%s: %s", source, ctl->err.text);
}

static bool run(struct ctl *ctl, const struct subcommand_list *list,
                const struct arguments *arguments, const char *address, struct admin_token *token)
{
    const struct subcommand *row;

    if (arguments->count == 0)
        return ctl_misused(ctl, "a command is missing (midlane ctl --help lists them)");
    ctl->arguments = &arguments->items[1];
    ctl->argument_count = arguments->count - 1;
    row = find_subcommand(ctl, list, arguments->items[0]);
    if (!row || !check_usage(ctl, row) || !prepare_client(ctl, address, token))
        return false;
    if (row->run != ctl_health && !token->text[0])
        return error_set(&ctl->err,
                         "%s is not set (use the token that midlane was started with, or the one "
                         "in the link that it printed)",
                         ADMIN_TOKEN_VARIABLE);
    ctl->kind = row->kind;
    return row->run(ctl) && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                             error_errno(&ctl->err, "cannot write to standard output"));
}

int cmd_ctl(int argc, char **argv)
{
    enum { OWN_FLAGS = 2 };
    struct ctl ctl = { 0 };
    const char *address = NULL;
    struct flag flags[OWN_FLAGS + CTL_FLAGS] = {
        { "admin", 0, "ADDR", "Where the admin API is. Without it, " ADDRESS_VARIABLE " says",
          &address },
        { "json", 0, NULL, "Print the API's JSON instead of a table", NULL, &ctl.json },
    };
    const struct subcommand_list list = list_subcommands();
    char about[4096];
    const struct usage usage = {
        .name = "midlane ctl",
        .synopsis = "[FLAGS] COMMAND [ARGUMENTS]",
        .about = describe_subcommands(&list, about, sizeof about),
        .epilogue = "Examples:\n"
                    "  midlane ctl netem 7 delay=100ms,loss=2%\n"
                    "  midlane ctl ban 192.0.2.0/24 --for 1h flooding\n"
                    "  midlane ctl add-route arena 0.0.0.0:27960 10.0.0.2:27960 protocol=idtech3\n",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .max_arguments = MANY,
    };
    struct arguments arguments;
    struct admin_token token;
    int status;

    for (size_t i = 0; i < CTL_FLAGS; i++) {
        flags[OWN_FLAGS + i] = command_flags[i];
        flags[OWN_FLAGS + i].value = &ctl.flags[i];
        flags[OWN_FLAGS + i].given = &ctl.given[i];
    }
    if (!flags_parse(&usage, argc, argv, &arguments, &status))
        return status;
    if (!run(&ctl, &list, &arguments, address, &token))
        status = fail(ctl.misused ? EXIT_USAGE : EXIT_FAILURE, &ctl.err);
    http_answer_fini(&ctl.answer);
    return status;
}
