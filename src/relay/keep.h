/*
 * Carrying the relay over into another process.
 *
 *     the old one:  relay_park(), relay_keep(), and relay_unpark() if it is to carry on after all
 *     the new one:  relay_keep(), plans as at any start, relay_resume()
 *
 * A plan that names a saved route, or its port, first brings it back as it was, and then changes it
 * as a reload would. Its step is no update all the same: the route is announced and started.
 */
#pragma once

#include "base/saved.h"
#include "relay/plan.h"

/*
 * Until they are unparked, the workers read no socket and fire no timer, and the kernel forwards
 * nothing. They have nothing unsent, and route_call() works as ever.
 */
void relay_park(struct relay *relay);
void relay_unpark(struct relay *relay);

/*
 * Saves a parked relay, less its queues of events and requests, which the caller empties first.
 *
 * Or restores into one that has no routes yet, and parks it. `saved` itself and its bytes must then
 * stay until relay_resume(), since a route and its descriptors are taken only when it comes back.
 * Descriptors that were never asked for by then are the caller's to close.
 */
void relay_keep(struct relay *relay, struct saved *saved);
/*
 * Fills in the step's `servers` and `listen` as they were resolved before, which spares a lookup.
 * False if no saved route has its spec's name and endpoints.
 */
bool relay_recall(const struct relay *relay, struct plan_step *step);
/*
 * Once every route that is wanted has been planned. The other saved ones say goodbye, under the
 * settings of `defaults`, so relay_reap() is due. The sessions that stay are held against bans and
 * mutes and are resumed, and the workers are unparked.
 *
 * Returns false, and why, if a route could not be restored. That has been logged, and has cost only
 * that route's state: the relay runs. Without an earlier relay_keep() it does nothing.
 */
bool relay_resume(struct relay *relay, struct route_spec *defaults, struct error *err);

/*
 * Before all else, for checking saved state while its owner still runs: no route takes a descriptor
 * or sends, and a port that is new is bound only for a moment. Leave its requests unserved.
 */
void relay_rehearse(struct relay *relay);
