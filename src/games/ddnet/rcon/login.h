/* Who is logged in to the server's remote console: under which name, and at what level. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/state.h"

/* A vital DDNET_RCON_AUTH. */
void ddnet_login_see_attempt(struct ddnet_staff *staff, const struct ddnet_message *message);
/* Any line of the console. */
void ddnet_login_see_line(struct ddnet_staff *staff, const char *line);
/* The server has let the player in. */
void ddnet_login_confirm(struct ddnet_staff *staff);

/* Works out the level, once the role or the route's settings have changed. */
void ddnet_login_rank(struct ddnet_staff *staff, const struct route_spec *spec);
/* LEVEL_NONE unless the player is logged in. */
enum level ddnet_login_level(const struct ddnet_staff *staff);

/* Restoring ranks it under this spec. For a crash, attempts under way lose their name. */
void ddnet_login_keep(struct ddnet_staff *staff, struct saved *saved, const struct route_spec *spec,
                      bool for_crash);
