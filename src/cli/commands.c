#include "cli/commands.h"

#include "base/parse.h"
#include "base/writer.h"
#include "cli/cmd_check.h"
#include "cli/cmd_inputs.h"
#include "cli/cmd_inspect.h"
#include "cli/ctl/cmd_ctl.h"
#include "cli/demo/cmd_demo.h"
#include "cli/et/cmd_et.h"
#include "cli/flags/flags.h"
#include "cli/lab/cmd_fit.h"
#include "cli/lab/cmd_lab.h"
#include "cli/lab/cmd_presets.h"
#include "cli/lab/cmd_run.h"
#include "cli/serve.h"
#include "cli/sweep/cmd_sweep.h"

#include <string.h>

static int run_help(int argc, char **argv);
static int run_command(int argc, char **argv);

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    { "demo", cmd_demo, "Watch a few players on a bad link; needs no game" },
    { "run", cmd_run, "Run an unmodified program on a bad link" },
    { "sweep", cmd_sweep, "Find the link, and the packet, that break a program" },
    { "lab", cmd_lab, "Impair traffic between programs that use libmidlane" },
    { "fit", cmd_fit, "Turn a player's ping or mtr log into a link" },
    { "et", cmd_et, "Publish Enemy Territory and Quake 3 family servers from behind a tunnel" },
    { "ctl", cmd_ctl, "List, impair and moderate the players of a running midlane" },
    { "inputs", cmd_inputs, "Print recorded DDNet inputs" },
    { "inspect", cmd_inspect, "Decode a capture" },
    { "presets", cmd_presets, "List the links that preset=NAME stands for" },
    { "check", cmd_check, "Validate a config file" },
    { "help", run_help, "Print this help, or a command's" },
};

static const char *describe_commands(char *out, size_t size)
{
    struct writer w = writer_of(out, size);

    writer_text(&w, "Commands (each has its own --help):");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        writer_printf(&w, "\n  %-9s %s", commands[i].name, commands[i].summary);
    return writer_finish(&w);
}

/* midlane without a command: the relay, from flags or a config file. */
static int run_relay(int argc, char **argv)
{
    char command_list[2048];
    const struct usage usage = {
        .name = "midlane",
        .synopsis = "--server HOST:PORT [FLAGS]\n--config FILE [FLAGS]\nCOMMAND [ARGUMENTS]",
        .about = "A UDP proxy for games: it stands in front of a server, on a clean or a bad link.",
        .epilogue = describe_commands(command_list, sizeof command_list),
    };
    int status;
    struct config *config = flags_config(MODE_RELAY, &usage, argc, argv, NULL, &status);

    return config ? serve(config, NULL) : status;
}

static int run_help(int argc, char **argv)
{
    bool has_command = argc > 1 && argv[1][0] != '-' && strcmp(argv[1], "help") != 0;
    char flag[] = "--help";
    char *words[] = { has_command ? argv[1] : argv[0], flag, NULL };

    return has_command ? run_command(2, words) : run_relay(2, words);
}

static int run_command(int argc, char **argv)
{
    struct nearest nearest = { .typed = argv[0] };
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
        nearest_offer(&nearest, commands[i].name);
    }
    if (nearest.best)
        error_set(&err, "\"%s\" is not a command (did you mean \"%s\"?)", argv[0], nearest.best);
    else if (strchr(argv[0], ':'))
        error_set(&err, "\"%s\" is not a command (to relay to it, use --server %s)", argv[0],
                  argv[0]);
    else
        error_set(&err, "\"%s\" is not a command (midlane --help lists them)", argv[0]);
    return fail(EXIT_USAGE, &err);
}

static bool is_called(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');

    return strcmp(slash ? slash + 1 : path, name) == 0;
}

int commands_dispatch(int argc, char **argv)
{
    /* Old service files start it through a link. ddnet-proxy's command line is midlane's own. */
    if (is_called(argv[0], "etrelay"))
        return cmd_et(argc, argv);
    if (argc > 1 && argv[1][0] != '-')
        return run_command(argc - 1, argv + 1);
    return run_relay(argc, argv);
}
