/* The `rcon_levels` table: what each of the server's roles may do. */
#pragma once

#include "games/ddnet/settings.h"
#include "moderation/level.h"

extern const struct option_type ddnet_type_roles;

/* The place of the role with this name, in any letter case, or roles->count. */
size_t ddnet_roles_find(const struct rcon_roles *roles, const char *name);
/* The server does not say how its further roles rank, so their rights here decide. */
enum level ddnet_roles_level(const struct rcon_roles *roles, const char *name);
