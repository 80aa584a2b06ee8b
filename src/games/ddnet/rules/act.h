/* What a rule that has matched does besides changing the message. */
#pragma once

#include "games/ddnet/state.h"

/* Counts the hit, logs it with `text`, which may be NULL, and tells, moves, mutes or kicks. */
void ddnet_rule_act(struct protocol_context *ctx, const struct rule *rule, enum direction direction,
                    const char *kind, const char *text);
/* The result of a rule's mute or kick. */
void ddnet_rule_reply(struct protocol_context *ctx, const struct command *command,
                      const struct command_result *result);
