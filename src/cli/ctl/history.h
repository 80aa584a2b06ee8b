/* `midlane ctl history` */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_history;
