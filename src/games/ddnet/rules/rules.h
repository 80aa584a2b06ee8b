/* Running a route's rules on messages. */
#pragma once

#include "games/ddnet/state.h"

/* Notes which messages the route's rules are about. */
void ddnet_rules_index(struct protocol_context *ctx);

/* Runs every rule that matches, each on what the last one left. False once one drops. */
bool ddnet_rules_apply(struct protocol_context *ctx, struct ddnet_edit *edit);
/* Whether a rule would drop or rewrite it, or might if it were past the rule's rate. */
bool ddnet_rules_would_change(struct protocol_context *ctx, enum direction direction,
                              const struct ddnet_message *message);
