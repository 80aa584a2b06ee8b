/* What the screen has to know of a route. */
#pragma once

#include "games/context.h"
#include "games/screen.h"

void ddnet_screen_policy(struct protocol_context *ctx, struct screen_policy *policy);
