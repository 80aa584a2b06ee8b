/* The subcommands about routes. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_routes, ctl_add_route, ctl_remove_route, ctl_drain, ctl_reload, ctl_upgrade;

/* The last answer, one route or several. */
bool ctl_print_routes(struct ctl *ctl);
