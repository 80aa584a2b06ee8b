/* midlane et: publishes id Tech 3 servers, or with a subcommand talks to a midlane that does. */
#include "cli/et/cmd_et.h"

#include "cli/et/client.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "services/et/servers.h"
#include "services/et/service.h"

#include <stdlib.h>

int cmd_et(int argc, char **argv)
{
    char subcommands[1024];
    const struct usage usage = {
        .name = "midlane et",
        .synopsis = "[UPSTREAM] [FLAGS]\nSUBCOMMAND [ARGUMENTS]",
        .about = "Gives Enemy Territory and Quake 3 family servers a public port, and gets them\n"
                 "listed. Give UPSTREAM (HOST:PORT), --control, or both. --control needs a token\n"
                 "of 32 or more characters in $" ET_TOKEN_VARIABLE ".",
        .epilogue = et_client_describe(subcommands, sizeof subcommands),
    };
    struct serve_options options = { .service = &et_service };
    struct config *config;
    struct error err;
    int status;

    if (argc > 1 && et_client_run(argc - 1, argv + 1, &status))
        return status;
    config = flags_config(MODE_ET, &usage, argc, argv, NULL, &status);
    if (!config)
        return status;
    if (config->et.control.given && !(options.arg = et_token_read(&err))) {
        config_free(config);
        return fail(EXIT_USAGE, &err);
    }
    status = serve(config, &options);
    free(options.arg);
    return status;
}
