/* What proxy_history found, as lines in the remote console. */
#pragma once

#include "games/ddnet/state.h"
#include "model/command.h"

void ddnet_rcon_print_history(struct protocol_context *ctx, const struct command_result *result,
                              bool show_addresses);
