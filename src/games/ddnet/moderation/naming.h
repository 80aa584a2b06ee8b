/* Following a player's name, and making it unique before the server sees it. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/state.h"

/* For any vital message from the client. False drops it. */
bool ddnet_naming_apply(struct protocol_context *ctx, struct ddnet_edit *edit);
bool ddnet_naming_would_change(struct protocol_context *ctx, const struct ddnet_message *message);
/* The last message that set the name, as the rules left it. There must have been one. */
struct ddnet_message ddnet_naming_last_request(const struct ddnet_naming *naming);
/* The server's chat is the only sign that it has taken a new name. */
void ddnet_naming_see_chat(struct protocol_context *ctx, const struct ddnet_message *message);

/* Claims again, and renames the player without the client's asking. */
bool ddnet_naming_reclaim(struct protocol_context *ctx);
uint64_t ddnet_naming_deadline(const struct ddnet_naming *naming);
void ddnet_naming_wake(struct protocol_context *ctx);

/* Saves no more of the last request than request_max. The name stands at its start. */
void ddnet_naming_keep(struct ddnet_naming *naming, struct saved *saved, size_t request_max);
/* Has the table hold the names that were restored. */
void ddnet_naming_resume(struct protocol_context *ctx);
