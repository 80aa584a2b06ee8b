/* The subcommands that watch, and change nothing. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_events, ctl_stats, ctl_metrics, ctl_presets, ctl_rules, ctl_health;
