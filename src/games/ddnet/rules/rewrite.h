/* The actions that change a message's text. */
#pragma once

#include "games/ddnet/state.h"

/* For a rule that matched, and of which rule_rewrites() holds. */
void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit);
/* Writes and returns `kept` bytes of a text that is no command, with stars for what is found. */
const char *ddnet_rule_mask_text(struct protocol_context *ctx, const struct rule *rule,
                                 const char *text, size_t kept, struct writer *w);
