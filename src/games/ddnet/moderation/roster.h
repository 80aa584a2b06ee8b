/* Which of a route's players has which id in the game. Only the server's `status` tells. */
#pragma once

#include "games/ddnet/rcon/console.h"
#include "games/ddnet/state.h"

/* Gives the id to the one player whom the line fits. If there is no such one, nobody has it. */
void ddnet_roster_learn(struct ddnet_route *route, const struct ddnet_status *status);
/* NULL if no player is known to have it. */
struct ddnet_player *ddnet_roster_by_game_id(struct ddnet_route *route, int32_t game_id);
struct ddnet_player *ddnet_roster_by_session(struct ddnet_route *route, uint64_t session_id);
/* Whether the server knows one of the route's players by these `len` bytes. */
bool ddnet_roster_has_name(struct ddnet_route *route, const char *name, size_t len);
/* Over 0.7 the server tells each player their own id, and the name that it gave them. */
void ddnet_roster_see_client_info(struct ddnet_route *route, struct ddnet_player *player,
                                  const struct ddnet_message *message);
