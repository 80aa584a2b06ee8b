/*
 * The control thread's share of screening: it has the kernel deal with a route's strangers while
 * they are many. In quiet times the kernel holds nothing about a route, and its lists least of all.
 */
#pragma once

#include "moderation/sanction.h"
#include "offload/kernel/forwarder.h"
#include "offload/strangers/screen.h"
#include "relay/relay.h"

struct screening;

/* Before any route runs. It borrows all of these; `routing` is for netlink_route_find(). */
struct screening *screening_new(struct relay *relay, struct forwarder *forwarder,
                                struct sanctions *sanctions, int routing, struct error *err);
/* After the relay has stopped. */
void screening_free(struct screening *screening);

/* A round is these two: the first for each route, with what screen_report() has just said. */
void screening_tend(struct screening *screening, struct route *route,
                    const struct screen_report *report);
void screening_end_round(struct screening *screening, bool routing_changed);

/* After a sanction was made or has ended. */
void screening_follow_sanction(struct screening *screening, const struct sanction *sanction,
                               bool is_in_force);
