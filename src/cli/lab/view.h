/* The counts that `midlane lab` shows on stdout: a live table, or a plain line a second. */
#pragma once

#include "control/service.h"

/* Takes no argument. Shows the config's first route. */
extern const struct service lab_view_service;

/* Whether stdout is a terminal that can redraw. */
bool lab_view_is_live(void);
