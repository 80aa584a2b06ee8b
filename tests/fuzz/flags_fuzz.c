/* The input is MIDLANE_LOG and then a command line, an argument a line, for every mode. */
#include "fuzz.h"

#include "cli/flags/flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARGUMENTS_MAX = 32 };

/* Such an argument would have the fuzzer open whatever path it made up. */
static bool names_a_file(const char *argument)
{
    return strcasestr(argument, "config") || strcasestr(argument, "scenario") ||
           strcasestr(argument, "trace") || strstr(argument, "-file") ||
           (argument[0] == '-' && argument[1] != '-' && strchr(argument, 'c'));
}

static void parse(enum config_mode mode, const uint8_t *data, size_t size)
{
    static const struct usage usage = { .name = "midlane", .synopsis = "" };
    char name[] = "midlane";
    char *argv[ARGUMENTS_MAX + 1] = { name };
    char *text = strndup((const char *)data, size);
    char *rest = text;
    struct arguments arguments;
    struct config *config;
    int status = -1;
    int argc = 1;

    if (!text)
        abort();
    setenv("MIDLANE_LOG", strsep(&rest, "\n"), 1);
    while (rest && argc < ARGUMENTS_MAX) {
        char *argument = strsep(&rest, "\n");

        if (!names_a_file(argument))
            argv[argc++] = argument;
    }
    config = flags_config(mode, &usage, argc, argv, &arguments, &status);
    if (!config && (status < 0 || status > 2))
        abort();
    config_free(config);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum config_mode modes[] = { MODE_RELAY, MODE_ET, MODE_LAB, MODE_RUN, MODE_DEMO };
    FILE *real_stdout = stdout;
    FILE *real_stderr = stderr;

    stdout = stderr = fopen("/dev/null", "we");
    if (!stdout)
        abort();
    for (size_t i = 0; i < ARRAY_LEN(modes); i++)
        parse(modes[i], data, size);
    fclose(stdout);
    stdout = real_stdout;
    stderr = real_stderr;
    return 0;
}
