/* The values of `register` and `register_url`. */
#pragma once

#include "games/game.h"

#define DDNET_MASTER_URL "https://master1.ddnet.org/ddnet/15/register"

extern const struct option_type ddnet_type_register, ddnet_type_register_url;

/* Refuses `register` on a route that plays another game. */
const char *ddnet_register_check(const struct route_spec *route, struct error *err);
