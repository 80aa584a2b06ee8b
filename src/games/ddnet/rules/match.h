/* Whether a rule is about a message or a text. What the rule then does is not decided here. */
#pragma once

#include "games/ddnet/state.h"

/* Whether the text meets all that the rule asks of a text. */
bool ddnet_rule_matches_text(struct protocol_context *ctx, const struct rule *rule,
                             const char *text);
/* By its kind, direction, route and text, which it tries as sent and as the server will cut it. */
bool ddnet_rule_matches(struct protocol_context *ctx, const struct rule *rule,
                        enum direction direction, const struct ddnet_message *message);
