/* The actions that change a message's text. */
#pragma once

#include "games/ddnet/state.h"

/* For a rule that matched, and of which rule_rewrites() holds. */
void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit);
