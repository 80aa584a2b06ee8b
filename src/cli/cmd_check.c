/* `midlane check FILE`: reads a config or a scenario as a start would, and binds nothing. */
#include "cli/cmd_check.h"

#include "cli/flags/flags.h"

#include "base/log.h"
#include "base/range_set.h"
#include "base/text.h"
#include "config/access_lists.h"
#include "config/scenario_file.h"
#include "games/game.h"
#include "model/command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { REPORT_MAX_BYTES = 1 << 20 };

static void print_end(const char *before, const struct endpoint *end, uint16_t port_count)
{
    printf("%s%s", before, endpoint_text(end).text);
    if (port_count > 1)
        printf("-%d", end->addr.port + port_count - 1);
}

static void print_route(const struct route_spec *route, int name_width)
{
    char more[256];
    struct writer w = writer_of(more, sizeof more);

    printf("  %-*s", name_width, route->name);
    print_end("  ", &route->listen, route->port_count);
    for (size_t i = 0; route_spec_server(route, i); i++)
        print_end(i ? ", then " : " -> ", route_spec_server(route, i), route->port_count);
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->write_route)
            game_list[i]->write_route(&w, route);
    printf("  %s%s\n", route->game->name, writer_finish(&w));
}

/* A name is not looked up, so it is taken for another machine's unless it is "localhost". */
static void warn_of_one_address(const struct route_spec *route)
{
    const struct endpoint *server;

    for (size_t i = 0; (server = route_spec_server(route, i)); i++) {
        const char *warning =
            game_one_address_warning(route, server->host[0] ? NULL : &server->addr.ip);

        if (warning && strcasecmp(server->host, "localhost") != 0)
            log_warn(warning, FIELD_TEXT("server", endpoint_text(server).text),
                     FIELD_TEXT("route", route->name));
    }
}

static void print_list(const struct range_file *file, enum access_kind kind)
{
    size_t count = range_set_added(file->set);
    char path[PATH_MAX];

    text_defuse(path, sizeof path, file->path, strlen(file->path));
    printf("  %s list %s: %zu %s\n", access_kind_name(kind), path, count,
           count == 1 ? "entry" : "entries");
}

static void print_summary(const struct config *config, const char *path)
{
    const struct toml_value *rules = toml_get(config->file, "rule");
    size_t name_width = 0;

    printf("%s: ok, %s and %s\n", path, command_count_text(config->route_count, "route").text,
           command_count_text(rules ? rules->count : 0, "rule").text);
    for (size_t i = 0; i < config->route_count; i++)
        name_width = MAX(name_width, strlen(config->routes[i]->name));
    for (size_t i = 0; i < config->route_count; i++) {
        const struct route_spec *route = config->routes[i];

        print_route(route, (int)name_width);
        warn_of_one_address(route);
        link_specs_warn(route->netem, route->name, 0);
        for (size_t n = 0; n < named_links_count(route->links); n++)
            link_specs_warn(route->links->items[n].link.netem, route->name, 0);
        scenario_warn(route->scenario, route->name);
    }
    access_lists_visit(config, print_list);
    access_lists_warn(config);
}

static void print_step(const struct scenario_step *step)
{
    printf("  at %gs", (double)step->at_ns / NS_PER_S);
    for (enum direction d = UP; d <= DOWN; d++) {
        const char *spec = step->link.netem[d] ? link_spec_text(step->link.netem[d]) : "off";
        char text[LINK_SPEC_MAX_LEN + 1];

        text_defuse(text, sizeof text, spec, strlen(spec));
        if (step->link.changes[d])
            printf("  %s %s", direction_name(d), text);
    }
    if (step->rebind)
        printf("  rebind %s", step->rebind == REBIND_ADDRESS ? "address" : "port");
    printf("\n");
}

static void print_scenario(const struct scenario *scenario, const char *path)
{
    printf("%s: ok, a scenario of %s", path, command_count_text(scenario->count, "step").text);
    if (scenario->awaits_packet)
        printf(", from the first packet");
    if (scenario->repeat_ns)
        printf(", repeated every %gs", (double)scenario->repeat_ns / NS_PER_S);
    printf("\n");
    for (size_t i = 0; i < scenario->count; i++)
        print_step(&scenario->steps[i]);
    scenario_warn(scenario, NULL);
}

/* Leaves the report empty for a route that has no chat. */
static bool rehearse(const struct route_spec *route, const char *line, char *report,
                     struct error *err)
{
    struct writer w = writer_of(report, REPORT_MAX_BYTES);

    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->rehearse && game_is_played(game_list[i], route->game) &&
            !game_list[i]->rehearse(route, line, &w, err))
            return false;
    writer_finish(&w);
    return !w.full || error_set(err, "too many rules match to list them");
}

static bool print_rehearsals(const struct config *config, const char *line, struct error *err)
{
    char *report = calloc(2, REPORT_MAX_BYTES);
    char *last;
    bool ok = true;

    if (!report)
        return error_no_memory(err);
    last = report + REPORT_MAX_BYTES;
    for (size_t i = 0; i < config->route_count; i++) {
        const struct route_spec *route = config->routes[i];

        ok = rehearse(route, line, report, err);
        if (!ok)
            break;
        if (!*report)
            continue;
        if (strcmp(report, last) == 0)
            printf("\nOn %s: the same\n", route->name);
        else
            printf("\nOn %s\n%s", route->name, report);
        text_copy(last, REPORT_MAX_BYTES, report);
    }
    ok = ok && (*last || error_set(err, "no route of this file plays a game that has rules"));
    free(report);
    return ok;
}

int cmd_check(int argc, char **argv)
{
    const char *line = NULL;
    const struct flag flags[] = {
        { "say", 0, "TEXT", "Show what the rules would do to this chat line, name or clan", &line },
    };
    const struct usage usage = {
        .name = "midlane check",
        .synopsis = "FILE [FLAGS]",
        .about = "Check a config file and list its routes, or a scenario and its steps.\n"
                 "Nothing is bound or looked up.\n"
                 "The flags of `midlane` override the file, as they would at a start.",
        .epilogue = "Exits with 0 if the file is good, and with 1 and its first fault if not.",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
    };
    char path[PATH_MAX];
    struct error err;
    int status;
    struct config *config = flags_config(MODE_CHECK, &usage, argc, argv, NULL, &status);

    if (!config)
        return status;
    text_defuse(path, sizeof path, config->path, strlen(config->path));
    if (scenario_is_meant(config->file))
        print_scenario(config->defaults->scenario, path);
    else
        print_summary(config, path);
    status =
        !line || print_rehearsals(config, line, &err) ? EXIT_SUCCESS : flags_refuse("say", &err);
    config_free(config);
    return status;
}
