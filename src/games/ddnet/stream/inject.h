/* Messages of midlane's own. They are vital, and leave when the call into the protocol ends. */
#pragma once

#include "games/ddnet/state.h"

/* Takes what was written, unless it did not fit. */
void ddnet_inject(struct protocol_context *ctx, enum direction direction,
                  const struct writer *body);
/* A chat line from the server to this player alone, kept back while the client is loading. */
void ddnet_tell(struct protocol_context *ctx, const char *format, ...) PRINTF_LIKE(2);
/* A line in this player's remote console. Control characters are spelt out. */
void ddnet_console_print(struct protocol_context *ctx, const char *format, ...) PRINTF_LIKE(2);
/* Moves the chat that was kept back on, if the client is ready for it. */
void ddnet_release_chat(struct ddnet_player *player);
