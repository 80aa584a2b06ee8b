/* `midlane check FILE`: reads a config as a start would, and binds nothing. */
#include "cli/commands.h"
#include "cli/flags/flags.h"

#include "base/text.h"
#include "games/game.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct usage usage = {
    .name = "midlane check",
    .synopsis = "FILE [FLAGS]",
    .about = "Check a config file and list its routes. Nothing is bound or looked up.\n"
             "The flags of `midlane` override the file, as they would at a start.",
    .epilogue = "Exits with 0 if the file is good, and with 1 and its first fault if not.",
};

static void print_ports(const char *start, uint16_t port, uint16_t count)
{
    printf("%s", start);
    if (count > 1)
        printf("-%d", port + count - 1);
}

static void print_route(const struct route_spec *route, int name_width)
{
    char more[256];
    struct writer w = writer_of(more, sizeof more);

    printf("  %-*s  ", name_width, route->name);
    print_ports(addr_text(&route->listen).text, route->listen.port, route->port_count);
    printf(" -> ");
    print_ports(endpoint_text(&route->server).text, route->server.addr.port, route->port_count);
    for (size_t i = 0; game_list[i]; i++)
        if (game_list[i]->write_route)
            game_list[i]->write_route(&w, route);
    printf("  %s%s\n", route->game->name, writer_finish(&w));
}

static void print_summary(const struct config *config)
{
    const struct toml_value *rules = toml_get(config->file, "rule");
    size_t rule_count = rules ? rules->count : 0;
    size_t name_width = 0;
    char path[PATH_MAX];

    text_defuse(path, sizeof path, config->path, strlen(config->path));
    printf("%s: ok, %zu route%s and %zu rule%s\n", path, config->route_count,
           config->route_count == 1 ? "" : "s", rule_count, rule_count == 1 ? "" : "s");
    for (size_t i = 0; i < config->route_count; i++)
        name_width = MAX(name_width, strlen(config->routes[i]->name));
    for (size_t i = 0; i < config->route_count; i++)
        print_route(config->routes[i], (int)name_width);
}

int cmd_check(int argc, char **argv)
{
    int status;
    struct config *config = flags_config(MODE_CHECK, &usage, argc, argv, NULL, &status);

    if (!config)
        return status;
    print_summary(config);
    config_free(config);
    return EXIT_SUCCESS;
}
