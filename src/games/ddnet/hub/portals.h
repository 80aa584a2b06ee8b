/* The `portal` key: the tuning that sends a player from the hub to a route. */
#pragma once

#include "games/ddnet/settings.h"

/* Its field is the settings' `portals`. */
extern const struct option_type ddnet_type_portal;

/* Checks that each portal and redirect leads to one route, and gives the hub its portals. */
bool ddnet_portals_join(const struct route_set *set);
void ddnet_portal_write(struct writer *w, const struct route_spec *route);
void ddnet_portal_log(const struct route_spec *route, const struct addr *listen);
