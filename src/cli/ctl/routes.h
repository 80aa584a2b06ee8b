/* The subcommands about routes. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_routes, ctl_add_route, ctl_remove_route, ctl_drain, ctl_reload, ctl_upgrade;
