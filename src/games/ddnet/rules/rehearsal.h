/* What the rules would do to a line, found by running them on a player who does not exist. */
#pragma once

#include "games/ddnet/settings.h"

/* As struct game asks. */
bool ddnet_rules_rehearse(const struct route_spec *spec, const char *line, struct writer *report,
                          struct error *err);
