/* The subcommands that give a session or a route a command, as its row describes it. */
#pragma once

#include "cli/ctl/ctl.h"

/* For every row that has a `ctl_help`. */
ctl_subcommand ctl_command;
ctl_subcommand ctl_netem;

/* A new body with the arguments that ctl->kind takes after its target, or NULL with an error. */
json_t *ctl_command_body(struct ctl *ctl);
