/* Whether a rule is about a message or a text. What the rule then does is not decided here. */
#pragma once

#include "games/ddnet/state.h"

/* Fails only for lack of memory; call ddnet_match_fini() either way. */
bool ddnet_match_init(struct ddnet_route *route);
void ddnet_match_fini(struct ddnet_route *route);

/* Whether the text meets all that the rule asks of a text. */
bool ddnet_rule_matches_text(struct protocol_context *ctx, const struct rule *rule,
                             const char *text);
/* By its kind, direction, route and text. */
bool ddnet_rule_matches(struct protocol_context *ctx, const struct rule *rule,
                        enum direction direction, const struct ddnet_message *message);
