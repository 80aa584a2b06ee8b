/* Looks up the names in a plan's specs. For the control thread. */
#pragma once

#include "control/resolver.h"
#include "relay/plan.h"
#include "relay/relay.h"

/* Gives each step its addresses or its `lack`, then calls `done`, perhaps before it returns. */
void plan_look_up(struct resolver *resolver, struct plan *plan, void (*done)(struct plan *plan));
