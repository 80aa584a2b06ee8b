/* Who gets a session, and who gives way when the route is full. */
#pragma once

#include "engine/session.h"

bool admission_init(struct route *route);
void admission_fini(struct route *route);

/*
 * Files a session under its state and standing, as one that may give way, and under its household.
 * Returns false if it now counts toward a household that has no room for it.
 */
bool admission_list(struct session *session);
void admission_unlist(struct session *session);
/* After the route's spec has changed: ends the sessions that it no longer allows. */
void admission_review(struct route *route);
