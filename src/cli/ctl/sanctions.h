/* The subcommands about bans and mutes. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_sanctions, ctl_impose, ctl_lift;
