/* treasure-hunt: a small game that shows what a bad network does to netcode. */
#include "game.h"

#include <arpa/inet.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { EXIT_USAGE = 2, DEFAULT_BOTS = 5 };

static const char help[] =
    "Usage: treasure-hunt play|match|serve [FLAGS]\n"
    "\n"
    "  play    play in this terminal, against bots or on another's server\n"
    "  match   let bots play, then print their lag and how far they disagree with the server\n"
    "  serve   run a server for others to join\n"
    "\n"
    "  --netcode NAME      naive or robust (default robust); all in one game need the same\n"
    "  --bots N            default 5, or none with serve and --server; a game holds 12 players\n"
    "  --server HOST:PORT  play: join this server and start none\n"
    "  --listen HOST:PORT  the server's address (default for serve: 127.0.0.1:8400)\n"
    "  --id N              play: the id that a naive client picks, 0 to 11 (default 0)\n"
    "  --seconds N         match: how long the bots play (default 10)\n"
    "  --check             match: exit with 1 if any client disagrees with the server\n"
    "  --seed N            for the map and the bots (default 1)\n"
    "\n"
    "Every datagram goes through `midlane lab`: start that first, or set MIDLANE_PROXY=off.\n";

struct settings {
    const char *command;
    const struct netcode *netcode;
    const char *server;
    const char *listen;
    int bots; /* -1 if not given. */
    int id;
    int seconds;
    int seed;
    bool check;
};

__attribute__((format(printf, 2, 3))) static _Noreturn void die(int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fputs("treasure-hunt: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    exit(status);
}

static int number(const char *flag, const char *text, int min, int max)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < min || value > max)
        die(EXIT_USAGE, "--%s \"%s\" is not a whole number from %d to %d", flag, text, min, max);
    return (int)value;
}

static const struct netcode *find_netcode(const char *name)
{
    if (strcasecmp(name, naive_netcode.name) == 0)
        return &naive_netcode;
    if (strcasecmp(name, robust_netcode.name) == 0)
        return &robust_netcode;
    die(EXIT_USAGE, "--netcode \"%s\" is not known (use naive or robust)", name);
}

static struct settings parse(int argc, char **argv)
{
    static const struct option options[] = {
        { "netcode", required_argument, NULL, 'n' }, { "bots", required_argument, NULL, 'b' },
        { "server", required_argument, NULL, 's' },  { "listen", required_argument, NULL, 'l' },
        { "id", required_argument, NULL, 'i' },      { "seconds", required_argument, NULL, 't' },
        { "seed", required_argument, NULL, 'r' },    { "check", no_argument, NULL, 'c' },
        { "help", no_argument, NULL, 'h' },          { 0 },
    };
    struct settings settings = { .netcode = &robust_netcode, .bots = -1, .seconds = 10, .seed = 1 };

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        switch (option) {
        case 'n':
            settings.netcode = find_netcode(optarg);
            break;
        case 'b':
            settings.bots = number("bots", optarg, 0, PLAYERS);
            break;
        case 's':
            settings.server = optarg;
            break;
        case 'l':
            settings.listen = optarg;
            break;
        case 'i':
            settings.id = number("id", optarg, 0, PLAYERS - 1);
            break;
        case 't':
            settings.seconds = number("seconds", optarg, 1, 3600);
            break;
        case 'r':
            settings.seed = number("seed", optarg, 0, INT32_MAX);
            break;
        case 'c':
            settings.check = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        default:
            exit(EXIT_USAGE);
        }
    if (optind != argc - 1)
        die(EXIT_USAGE, "give one command: play, match or serve (see --help)");
    settings.command = argv[optind];
    return settings;
}

static void set_up(struct game *game, const struct settings *settings, bool with_human)
{
    const char *address = settings->server ? settings->server : settings->listen;
    int id = PLAYERS;

    game->netcode = settings->netcode;
    game->dice = (uint64_t)settings->seed;
    if (settings->bots + with_human > PLAYERS)
        die(EXIT_USAGE, "--bots %d leaves no room for you (use %d at most)", settings->bots,
            PLAYERS - 1);
    if (!net_resolve(address, &game->address))
        die(EXIT_USAGE, "\"%s\" is not an IPv4 host and port, such as 127.0.0.1:8400", address);
    if (!settings->server && !game_host(game))
        die(EXIT_FAILURE, "cannot listen on %s: %s", address, strerror(errno));
    if (with_human && !game_add_client(game, settings->id, false))
        die(EXIT_FAILURE, "cannot open a socket: %s", strerror(errno));
    for (int i = 0; i < settings->bots; i++) {
        /* Naive bots count down from the top, to stay clear of the ids that people pick. */
        id -= with_human && id - 1 == settings->id ? 2 : 1;
        if (!game_add_client(game, id, true))
            die(EXIT_FAILURE, "cannot open a socket: %s", strerror(errno));
    }
}

static _Noreturn void serve(struct game *game)
{
    printf("Serving %s netcode on %s:%d. Ctrl-C stops it.\n", game->netcode->name,
           inet_ntoa(game->address.sin_addr), ntohs(game->address.sin_port));
    fflush(stdout);
    game->bots_play = true;
    for (;;)
        game_run(game, -1, TICK_MS);
}

int main(int argc, char **argv)
{
    static struct game game;
    struct settings settings = parse(argc, argv);
    bool plays = strcmp(settings.command, "play") == 0;
    bool serves = strcmp(settings.command, "serve") == 0;

    if (!plays && !serves && strcmp(settings.command, "match") != 0)
        die(EXIT_USAGE, "\"%s\" is not a command (use play, match or serve)", settings.command);
    if (settings.server && (!plays || settings.listen))
        die(EXIT_USAGE, "--server goes only with play, and not with --listen");
    if (!plays && !serves && settings.bots == 0)
        die(EXIT_USAGE, "a match needs bots (use --bots 1 to %d)", PLAYERS);
    if (settings.bots < 0)
        settings.bots = serves || settings.server ? 0 : DEFAULT_BOTS;
    if (!settings.listen)
        settings.listen = serves ? "127.0.0.1:8400" : "127.0.0.1:0";

    set_up(&game, &settings, plays);
    if (serves)
        serve(&game);
    return plays ? game_play(&game) : game_match(&game, settings.seconds, settings.check);
}
