/* midlane without a command: the relay, from flags or a config file. */
#include "cli/commands.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"

int cmd_relay(int argc, char **argv)
{
    char command_list[2048];
    const struct usage usage = {
        .name = "midlane",
        .synopsis = "--server HOST:PORT [FLAGS]\n--config FILE [FLAGS]\nCOMMAND [ARGUMENTS]",
        .about = "A UDP proxy for games: it stands in front of a server, on a clean or a bad link.",
        .epilogue = commands_describe(command_list, sizeof command_list),
    };
    int status;
    struct config *config = flags_config(MODE_RELAY, &usage, argc, argv, NULL, &status);

    return config ? serve(config, NULL) : status;
}
