/* `midlane ctl import-bans` and `export-bans`. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_import_bans, ctl_export_bans;
