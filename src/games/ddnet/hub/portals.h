/* The options `portal` and `fallback`, as each route has them alone. */
#pragma once

#include "games/ddnet/settings.h"

extern const struct option_type ddnet_type_portal, ddnet_type_fallback;

/* Fails only for lack of memory. */
bool ddnet_portals_append(struct portal **portals, size_t *count, const struct portal *portal);
void ddnet_portal_write(struct writer *w, const struct route_spec *route);
void ddnet_portal_log(const struct route_spec *route, const struct addr *listen);
