/* midlane presets: what each preset=NAME stands for. */

#include "cli/lab/cmd_presets.h"

#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "netem/preset.h"

#include <stdio.h>
#include <stdlib.h>

static void print_all(void)
{
    for (size_t i = 0; i < PRESETS; i++)
        printf("%-14s %s\n", presets[i].name, presets[i].spec);
}

static bool print_one(const char *name, struct error *err)
{
    const struct preset *preset = preset_find(name, err);

    if (!preset)
        return error_prefix(err, "preset ");
    puts(preset->spec);
    return true;
}

int cmd_presets(int argc, char **argv)
{
    static const struct usage usage = {
        .name = "midlane presets",
        .synopsis = "[NAME]",
        .about = "Prints the link spec that each preset stands for, or that of one alone.\n"
                 "A spec is for one direction, so a round trip takes twice its delay.\n",
        .epilogue = "Other keys override a preset's:\n"
                    "  midlane --server game.example:8303 --netem preset=4g,loss=5%\n",
        .max_arguments = 1,
    };
    struct arguments arguments;
    struct error err;
    int status;

    if (!flags_parse(&usage, argc, argv, &arguments, &status))
        return status;
    if (arguments.count == 0)
        print_all();
    else if (!print_one(arguments.items[0], &err))
        return fail(EXIT_USAGE, &err);
    if (fflush(stdout) != 0) {
        error_errno(&err, "cannot write to standard output");
        return fail(EXIT_FAILURE, &err);
    }
    return EXIT_SUCCESS;
}
