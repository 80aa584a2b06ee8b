/* Rules on the name and the clan that a player joins with or changes to. */
#pragma once

#include "games/ddnet/state.h"

/* Runs the rules on the name or on the clan alone. False if the player is kicked. */
bool ddnet_name_rules_judge(struct protocol_context *ctx, struct ddnet_edit *edit,
                            enum rule_subject subject);
/* For any message from the client, before its name is made unique. False drops it. */
bool ddnet_name_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit);
bool ddnet_name_rules_would_change(struct protocol_context *ctx,
                                   const struct ddnet_message *message);
