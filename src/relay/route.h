/* One route: its settings, and what the control thread can have its worker do. */
#pragma once

#include "base/error.h"
#include "engine/backend.h"
#include "model/command.h"
#include "model/loops.h"
#include "model/scenario.h"

struct post_result;
struct relay;
struct route;
struct saved;
struct shard;

/* Of a route that waits for the network. It has no sockets, and plays no game. */
struct route_wait {
    struct error why;
    bool is_being_tried;
};

uint64_t route_id(const struct route *route);
/* Valid until the route changes. */
struct route_spec *route_spec_of(const struct route *route);
/* With the real port, if 0 was asked for. */
struct addr route_listen(const struct route *route);
/* Its first, whichever is in use. */
struct addr route_server(const struct route *route);
const struct servers *route_servers(const struct route *route);
/* NULL for a route that runs. */
struct route_wait *route_wait(const struct route *route);
struct hop route_hop(const struct route *route);
bool route_shares_port(const struct route *route, const struct addr *listen, uint16_t count);

typedef void shard_action(struct shard *shard);

/* Both have the route's worker run this, and wait. */
void route_run(struct route *route, shard_action *run);
void route_call(struct route *route, void (*run)(struct shard *shard, void *arg), void *arg);

/*
 * For relay/plan.h, and for relay_remove() to end it. As shard_open(), and NULL on failure. With
 * `waits_for` it is never started or updated, only replaced, and `listen` has port 0 if not known.
 */
struct route *route_new(struct relay *relay, struct route_spec *spec, const struct addr *listen,
                        const struct servers *servers, const struct route *before,
                        const struct error *waits_for, struct error *err);
/* The same for relay/revival.h, with the sockets that were saved. */
struct route *route_new_saved(struct relay *relay, struct route_spec *spec, uint64_t id,
                              const struct addr *listen, const struct servers *servers,
                              const struct error *waits_for, struct saved *saved);
void route_update(struct route *route, struct route_spec *spec, const struct servers *servers);
void route_free(struct route *route);

/* A new route reads its first datagram after this. */
void route_start(struct route *route);
/* The caller ends `out` with route_info_fini(). */
void route_read(struct route *route, struct route_info *out);
/* The counts of the link at this place in its spec's `links`. */
void route_read_link(struct route *route, size_t index, struct link_tally *out);
void route_set_draining(struct route *route, bool draining);
/* For every session that has no link of its own. NULL restores the spec's. */
void route_set_link(struct route *route, const struct link_change *change);
/* Turns EVENT_FIRST_PACKET on or off. Returns whether it is on: not if there are sessions. */
bool route_await_packet(struct route *route, bool awaits);
/* False if its protocol has no probe. Otherwise EVENT_SERVER_UP or EVENT_SERVER_DOWN follows. */
bool route_probe(struct route *route);
/* As capacity_expect(). */
enum obstacle route_expect(struct route *route, const struct ip *client);
void route_resolved(struct route *route, size_t slot, const struct host_addrs *addrs);
void route_posted(struct route *route, size_t slot, const struct post_result *result);
