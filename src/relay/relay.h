/*
 * The workers and their routes, as the control thread sees them. All of this folder is for that
 * thread. A call waits for the workers that it concerns, which answer between two batches of
 * datagrams; they never wait for the caller.
 */
#pragma once

#include "engine/engine.h"
#include "model/event.h"
#include "model/tap.h"
#include "relay/route.h"

struct transport;
struct worker;

struct relay *relay_new(const struct engine_settings *settings, unsigned workers,
                        struct error *err);
/* With one worker of the caller's making, such as a manual one, which the relay will free. */
struct relay *relay_new_on(const struct engine_settings *settings, struct worker *worker,
                           struct error *err);
/* Says goodbye on every route and waits a second at most for the links. Counts can still be read.
 */
void relay_stop(struct relay *relay);
void relay_free(struct relay *relay);

/* These two come before any route that they concern. What they are given must outlive it. */
void relay_use_transport(struct relay *relay, enum transport_id id,
                         const struct transport *transport, void *shared);
/* NULL once the relay has stopped. */
void relay_use_offload(struct relay *relay, struct offload_hooks *hooks);
void relay_use_screen(struct relay *relay, struct screen_hooks *hooks);

struct engine *relay_engine(struct relay *relay);

/* Of struct relay_event. Those about sessions come only while they are wanted. */
struct queue *relay_events(struct relay *relay);
void relay_want_session_events(struct relay *relay, bool wanted);
/* Of struct relay_request. */
struct queue *relay_requests(struct relay *relay);

/*
 * Says goodbye to its sessions, and is no running route any more. What its links hold has a second
 * to leave. Routes start and change through relay/plan.h.
 */
void relay_remove(struct relay *relay, struct route *route);
/* Frees the removed routes that are done. Returns whether it is to be called again. */
bool relay_reap(struct relay *relay);
/* Frees at once the removed routes that hold a port of this spec's. */
void relay_free_ports(struct relay *relay, const struct addr *listen, uint16_t count);

/* Running routes, oldest first; start with NULL. */
struct route *relay_next_route(const struct relay *relay, const struct route *after);
size_t relay_route_count(const struct relay *relay);
struct route *relay_find_route(const struct relay *relay, const char *name);
struct route *relay_route_by_id(const struct relay *relay, uint64_t id);
/* Of all routes, those that were removed too. */
void relay_totals(struct relay *relay, struct traffic traffic[DIRECTIONS], uint64_t *sessions);

/* The tap stays the caller's, and gets no report once relay_untap() has returned. */
bool relay_tap(struct relay *relay, const struct tap *tap, struct error *err);
void relay_untap(struct relay *relay, const struct tap *tap);
