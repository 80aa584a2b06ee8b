/*
 * The packet engine, as the control thread sees it. Each call here waits for the workers it
 * concerns, which answer between two batches of datagrams; they never wait for the caller.
 */
#pragma once

#include "base/error.h"
#include "base/queue.h"
#include "games/protocol.h"
#include "model/command.h"
#include "model/event.h"
#include "model/info.h"
#include "model/input.h"
#include "model/route_spec.h"
#include "model/tap.h"
#include "moderation/names.h"
#include "moderation/sanction.h"

struct relay;
struct route;

/* What it points to must outlive the relay. */
struct relay_settings {
    unsigned workers;
    size_t netem_max_bytes;
    bool log_payload;
    struct sanctions *sanctions;
    struct names *names;
    /* Runs on the workers. NULL if inputs are not recorded. */
    void (*record_input)(void *arg, const struct player_input *input);
    void *arg;
};

/* What a protocol asks of the control thread. */
struct relay_request {
    enum { REQUEST_COMMAND, REQUEST_RESOLVE } kind;
    uint64_t route_id;
    uint64_t session_id;
    struct command command;
    size_t slot;
    struct endpoint endpoint;
};

struct relay *relay_new(const struct relay_settings *settings, struct error *err);
/* Says goodbye on every route and gives the links a moment to drain. Counts can still be read. */
void relay_stop(struct relay *relay);
void relay_free(struct relay *relay);

/* Of struct relay_event. Those about sessions come only while they are wanted. */
struct queue *relay_events(struct relay *relay);
void relay_want_session_events(struct relay *relay, bool wanted);
/* Of struct relay_request. */
struct queue *relay_requests(struct relay *relay);

/*
 * Routes change in two steps, so that several can change together or not at all. relay_prepare()
 * does all that can fail: it binds the sockets, or takes over those of `before`, the route that
 * this one is to follow (or NULL). On failure it keeps errno. relay_commit() then updates `before`
 * in place if that keeps its sessions, or else removes it, and returns the route that stands; a new
 * one reads its first datagram after route_start(). relay_discard() undoes the first step. `server`
 * is the spec's server, resolved.
 */
struct route *relay_prepare(struct relay *relay, struct route_spec *spec, const struct addr *server,
                            struct route *before, struct error *err);
struct route *relay_commit(struct relay *relay, struct route *prepared);
void route_start(struct route *route);
/* Whether committing it will update the route that it follows. */
bool route_is_update(const struct route *prepared);
void relay_discard(struct route *prepared);
/*
 * Says goodbye to its sessions, and is no running route any more. What its links hold has a second
 * to leave, unless a new route wants the port.
 */
void relay_remove(struct relay *relay, struct route *route);
/* Frees the removed routes that are done. Returns whether it is to be called again. */
bool relay_reap(struct relay *relay);

/* Running routes, oldest first; start with NULL. */
struct route *relay_next_route(const struct relay *relay, const struct route *after);
size_t relay_route_count(const struct relay *relay);
struct route *relay_find_route(const struct relay *relay, const char *name);
struct route *relay_route_by_id(const struct relay *relay, uint64_t id);
uint64_t route_id(const struct route *route);
/* Valid until the route changes. */
struct route_spec *route_spec_of(const struct route *route);
/* With the real port, if 0 was asked for. */
struct addr route_listen(const struct route *route);
struct addr route_server(const struct route *route);
uint64_t route_seed(const struct route *route);

/* The caller ends `out` with route_info_fini(). */
void route_read(struct route *route, struct route_info *out);
/* For new sessions. Refuses an address that leads back to the route. */
bool route_set_server(struct route *route, const struct addr *server, struct error *err);
void route_set_draining(struct route *route, bool draining);
/* For every session that has no link of its own. NULL restores the spec's. */
void route_set_link(struct route *route, const struct link_change *change);
/* Gives every session a new source port, as a home router may. */
void route_rebind(struct route *route);
/* False if its protocol has no probe. Otherwise EVENT_SERVER_UP or EVENT_SERVER_DOWN follows. */
bool route_probe(struct route *route);
void route_resolved(struct route *route, size_t slot, const struct host_addrs *addrs);
void route_reply(struct route *route, uint64_t session_id, const struct command *command,
                 const struct command_result *result);

struct order_tally {
    size_t found;
    size_t obeyed;
};

/* Appends to `out`, oldest first. Fails only for lack of memory. */
bool relay_list_sessions(struct relay *relay, const struct selector *selector,
                         struct session_list *out);
struct order_tally relay_order(struct relay *relay, const struct selector *selector,
                               const struct order *order);
/* NULL gives it its route's link again. False if there is no such session. */
bool relay_set_session_link(struct relay *relay, uint64_t session_id,
                            const struct link_change *change);
/* Of all routes, those that were removed too. */
void relay_totals(struct relay *relay, struct traffic traffic[DIRECTIONS], uint64_t *sessions);

/* The tap stays the caller's, and gets no report once relay_untap() has returned. */
bool relay_tap(struct relay *relay, const struct tap *tap, struct error *err);
void relay_untap(struct relay *relay, const struct tap *tap);

/* Loads the kernel program, before any route runs. The error names what is missing. */
bool relay_offload_start(struct relay *relay, struct error *err);
/* Call it a few times a second: it hands sessions over, and renews the leases of those that are. */
void relay_offload_tend(struct relay *relay);
/* Why none of the route's sessions can be handed over, or NULL. */
const char *route_offload_obstacle(const struct route *route);
