/* Keeping a muted player's words from the others. */
#pragma once

#include "games/ddnet/state.h"

bool ddnet_is_muted(const struct protocol_context *ctx);
/* The same, or a rule's mute is on its way. */
bool ddnet_is_silenced(const struct protocol_context *ctx);
/* Tells the player. `until_ms` is 0 for no end. */
void ddnet_mute_announce(struct protocol_context *ctx, int64_t until_ms, const char *reason);
/* Looks the mute up. Returns whether there is one, and then fills in *mute. */
bool ddnet_mute_look_up(struct protocol_context *ctx, struct sanction *mute);
/* The same, and tells the player what has changed. */
void ddnet_mute_check(struct protocol_context *ctx);
/* Tells a muted player for how long, unless that was said a moment ago. */
void ddnet_mute_remind(struct protocol_context *ctx);

/* Whether the player is muted, and this message from the client could put words before others. */
bool ddnet_mute_covers(const struct protocol_context *ctx, const struct ddnet_message *message);
/* False drops it. */
bool ddnet_mute_apply(struct protocol_context *ctx, struct ddnet_edit *edit);
