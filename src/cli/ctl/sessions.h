/* The subcommand that lists sessions. */
#pragma once

#include "cli/ctl/ctl.h"

ctl_subcommand ctl_sessions;

/* Returns false, with an error, for what is no ID. */
bool ctl_check_session(struct ctl *ctl, const char *id);
ctl_subcommand ctl_find;
