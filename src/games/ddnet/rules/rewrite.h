/* The actions that change a message's text. */
#pragma once

#include "games/ddnet/state.h"

/* For a rule that matched, and of which rule_rewrites() holds. */
void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit);
/* Writes a text that is no command with stars for what the rule finds, and returns it. */
const char *ddnet_rule_mask_text(struct protocol_context *ctx, const struct rule *rule,
                                 const char *text, struct writer *w);
