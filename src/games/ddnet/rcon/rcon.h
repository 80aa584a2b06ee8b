/* The proxy_ commands, for those whom the server has let into its remote console. */
#pragma once

#include "games/ddnet/state.h"

/* A vital DDNET_RCON_AUTH_STATUS or DDNET_RCON_LINE. */
void ddnet_rcon_see(struct protocol_context *ctx, const struct ddnet_message *message);
/* Whether this message from the client is a proxy_ command of someone who is logged in. */
bool ddnet_rcon_is_for_us(struct protocol_context *ctx, const struct ddnet_message *message);
void ddnet_rcon_run(struct protocol_context *ctx, const char *line);
void ddnet_rcon_reply(struct protocol_context *ctx, const struct command *command,
                      const struct command_result *result);
/* Whether a message of this kind from the server begins or ends a login. */
bool ddnet_rcon_changes_login(unsigned kind);
/* A forced vote without a login. DDNet before 19.6 would hand it to its console unchecked. */
bool ddnet_rcon_forbids(const struct protocol_context *ctx, const struct ddnet_message *message);
