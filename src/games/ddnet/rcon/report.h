/* A command's result, as lines in the remote console. */
#pragma once

#include "games/ddnet/rcon/console.h"
#include "games/ddnet/state.h"

struct ddnet_scope_text {
    char text[ROUTE_NAME_MAX + 16];
};

/* How far this route's staff reach: "scope: all", "scope: route novice" or "scope: none". */
struct ddnet_scope_text ddnet_scope_text(const struct protocol_context *ctx);
/* Without show_addresses, it prints no address but one that the caller typed. */
void ddnet_rcon_report(struct protocol_context *ctx, const struct ddnet_request *request,
                       const struct command_result *result, bool show_addresses);
