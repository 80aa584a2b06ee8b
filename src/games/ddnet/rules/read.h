/* The [[rule]] tables of a file. */
#pragma once

#include "games/ddnet/settings.h"

/* It only owns the set: ddnet_rules_read() fills it. */
extern const struct option_type ddnet_type_rules;

/* Gives the one set of rules to each route, and to the defaults. */
bool ddnet_rules_read(const struct route_set *routes);
