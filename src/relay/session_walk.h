/*
 * Lists sessions a few at a time, oldest first, so that neither a worker nor the control thread is
 * held up. Routes and sessions may come and go between two pages; those that come are left out.
 */
#pragma once

#include "relay/relay.h"

struct session_walk;

/* Goes by the selector's route and range. NULL without memory. */
struct session_walk *session_walk_new(struct relay *relay, const struct selector *selector);
void session_walk_free(struct session_walk *walk);

/* Fills an empty list with the next few, which may be none. Fails only for lack of memory. */
bool session_walk_next(struct session_walk *walk, struct session_list *page);
bool session_walk_is_done(const struct session_walk *walk);
