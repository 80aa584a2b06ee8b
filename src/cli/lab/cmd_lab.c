/* `midlane lab`: a proxy with no fixed server, for programs that use libmidlane. */
#include "cli/lab/cmd_lab.h"

#include "cli/flags/flags.h"
#include "cli/lab/view.h"
#include "cli/serve.h"

#include <unistd.h>

static const struct usage usage = {
    .name = "midlane lab",
    .synopsis = "[FLAGS] [DELAY_MS [LOSS_PERCENT]]",
    .about = "Carries datagrams between programs that call send_proxy() and rec_proxy() from\n"
             "libmidlane, over a bad link. Delay and loss apply to each one-way trip.\n",
    .epilogue = "Examples:\n"
                "  midlane lab 100 10\n"
                "  midlane lab --netem preset=3g --listen 127.0.0.1:9000\n"
                "\n"
                "Programs find the lab through MIDLANE_PROXY=HOST:PORT (default 127.0.0.1:8300).\n"
                "For a program that you cannot change, see `midlane run`.\n",
};

int cmd_lab(int argc, char **argv)
{
    int status;
    struct config *config = flags_config(MODE_LAB, &usage, argc, argv, NULL, &status);

    if (!config)
        return status;
    if (config->inspect.enabled) /* Its lines take the place of the counts on stdout. */
        return serve(config, NULL);
    config->log.erase_below = lab_view_is_live() && isatty(STDERR_FILENO);
    return serve(config, &(struct serve_options){ .service = &lab_view_service });
}
