/* Doing something to the sessions that a selector picks, on whichever workers they live. */
#pragma once

#include "games/protocol.h"
#include "relay/route.h"

struct order_tally {
    size_t found;
    size_t obeyed;
};

/* Appends to `out`, oldest first. Fails only for lack of memory. */
bool relay_list_sessions(struct relay *relay, const struct selector *selector,
                         struct session_list *out);
struct order_tally relay_order(struct relay *relay, const struct selector *selector,
                               const struct order *order);
/* `obeyed` are those that did move. */
struct order_tally relay_rebind(struct relay *relay, const struct selector *selector,
                                enum rebind rebind);
/* NULL gives it its route's link again. False if there is no such session. */
bool relay_set_session_link(struct relay *relay, uint64_t session_id,
                            const struct link_change *change);
void route_reply(struct route *route, uint64_t session_id, const struct command *command,
                 const struct command_result *result);
