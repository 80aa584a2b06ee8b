#include "relay/route.h"

#include "base/clock.h"
#include "base/saved.h"
#include "engine/call.h"
#include "engine/capacity.h"
#include "engine/probing.h"
#include "engine/shard_life.h"
#include "engine/tallies.h"
#include "games/game.h"
#include "relay/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint64_t route_id(const struct route *route)
{
    return route->id;
}

struct route_spec *route_spec_of(const struct route *route)
{
    return route->spec;
}

struct addr route_listen(const struct route *route)
{
    return route->listen;
}

struct addr route_server(const struct route *route)
{
    return route->servers.addrs[0];
}

const struct servers *route_servers(const struct route *route)
{
    return &route->servers;
}

struct route_wait *route_wait(const struct route *route)
{
    return route->wait;
}

struct hop route_hop(const struct route *route)
{
    if (route->wait)
        return (struct hop){ route->listen, .port_count = route->spec->port_count };
    return (struct hop){ route->listen, route->servers.addrs[0], route->spec->port_count,
                         route->servers.addrs + 1, route->servers.count - 1 };
}

bool route_shares_port(const struct route *route, const struct addr *listen, uint16_t count)
{
    return listeners_clash(&route->listen, route->spec->port_count, listen, count);
}

struct route_call_args {
    struct shard *shard;
    void (*run)(struct shard *shard, void *arg);
    void *arg;
};

static void run_call(void *arg)
{
    const struct route_call_args *call = arg;

    call->run(call->shard, call->arg);
}

void route_call(struct route *route, void (*run)(struct shard *shard, void *arg), void *arg)
{
    worker_call(route->shard.worker, run_call,
                &(struct route_call_args){ &route->shard, run, arg });
}

static void run_plain(struct shard *shard, void *run)
{
    (*(shard_action **)run)(shard);
}

void route_run(struct route *route, shard_action *run)
{
    route_call(route, run_plain, (void *)&run);
}

static struct worker *idlest_worker(const struct relay *relay)
{
    struct worker *idlest = relay->workers[0];

    for (unsigned i = 1; i < relay->worker_count; i++)
        if (relay->workers[i]->route_count < idlest->route_count)
            idlest = relay->workers[i];
    return idlest;
}

struct opening {
    const struct servers *servers;
    const struct shard *before;
    struct saved *saved;
    struct error *err;
    bool ok;
    int cause;
    struct addr listen;
};

static void open_shard(struct shard *shard, void *arg)
{
    struct opening *opening = arg;

    opening->ok =
        shard_open(shard, opening->servers, opening->before, opening->saved, opening->err);
    opening->cause = errno;
    opening->listen = shard->view.listen;
}

/* Of a route that waits, which is opened and closed but never started. */
static const struct transport no_transport;

static struct route *open_route(struct relay *relay, struct route_spec *spec, uint64_t id,
                                const struct addr *listen, const struct error *waits_for,
                                struct opening opening)
{
    struct route *route =
        calloc_or_error(sizeof *route + (waits_for ? sizeof *route->wait : 0), opening.err);
    struct shard *shard;

    if (!route)
        return NULL;
    shard = &route->shard;
    route->relay = relay;
    if (waits_for) {
        route->wait = (struct route_wait *)(route + 1);
        route->wait->why = *waits_for;
    }
    route->id = shard->route_id = id;
    route->spec = shard->spec = route_spec_ref(spec);
    route->servers = *opening.servers;
    shard->seed = spec->has_seed ? spec->seed : relay->seed;
    shard->engine = &relay->engine;
    shard->worker = opening.before ? opening.before->worker : idlest_worker(relay);
    shard->worker->route_count++;
    shard->protocol = game_protocol(waits_for ? &raw_game : spec->game);
    shard->transport = waits_for ? &no_transport : relay->transports[spec->transport].transport;
    shard->transport_shared = relay->transports[spec->transport].shared;
    shard->view.listen = *listen;
    shard->since_ms = clock_unix_ms();
    route_call(route, open_shard, &opening);
    route->listen = opening.listen;
    if (opening.ok)
        return route;
    route_free(route);
    errno = opening.cause;
    return NULL;
}

struct route *route_new(struct relay *relay, struct route_spec *spec, const struct addr *listen,
                        const struct servers *servers, const struct route *before,
                        const struct error *waits_for, struct error *err)
{
    return open_route(relay, spec, ++relay->last_route_id, listen, waits_for,
                      (struct opening){ servers, before ? &before->shard : NULL, .err = err });
}

struct route *route_new_saved(struct relay *relay, struct route_spec *spec, uint64_t id,
                              const struct addr *listen, const struct servers *servers,
                              const struct error *waits_for, struct saved *saved)
{
    struct error err = { 0 };
    struct route *route = open_route(relay, spec, id, listen, waits_for,
                                     (struct opening){ servers, .saved = saved, .err = &err });

    if (!route)
        saved_fail(saved, "%s", err.text);
    return route;
}

struct update {
    struct route_spec *spec;
    const struct servers *servers;
};

static void update_shard(struct shard *shard, void *arg)
{
    const struct update *update = arg;

    shard_update(shard, update->spec, update->servers);
}

void route_update(struct route *route, struct route_spec *spec, const struct servers *servers)
{
    route_call(route, update_shard, &(struct update){ route_spec_ref(spec), servers });
    route_spec_unref(route->spec);
    route->spec = spec;
    route->servers = *servers;
}

void route_free(struct route *route)
{
    route_run(route, shard_close);
    route->shard.worker->route_count--;
    route_spec_unref(route->spec);
    free(route);
}

void route_start(struct route *route)
{
    if (!route->has_started)
        route_run(route, shard_start);
    route->has_started = true;
}

static void read_shard(struct shard *shard, void *out)
{
    shard_read(shard, out);
}

void route_read(struct route *route, struct route_info *out)
{
    route_call(route, read_shard, out);
    if (!route->wait)
        return;
    out->backend_count = 0;
    if (game_registers(route->spec))
        out->listing.status =
            (struct listing_status){ LISTING_PENDING, "the route waits for the network" };
}

static void read_tally(struct shard *shard, void *out)
{
    tallies_read(shard, out);
}

void route_read_link(struct route *route, size_t index, struct link_tally *out)
{
    *out = (struct link_tally){ 0 };
    memcpy(out->name, route->spec->links->items[index].name, sizeof out->name);
    route_call(route, read_tally, out);
}

static void set_draining(struct shard *shard, void *draining)
{
    shard->view.draining = *(const bool *)draining;
}

void route_set_draining(struct route *route, bool draining)
{
    route_call(route, set_draining, &draining);
}

static void set_link(struct shard *shard, void *change)
{
    shard_set_link(shard, change);
}

void route_set_link(struct route *route, const struct link_change *change)
{
    route_call(route, set_link, (void *)change);
}

static void await_packet(struct shard *shard, void *arg)
{
    bool *awaits = arg;

    *awaits = shard->awaits_packet = *awaits && shard->session_count == shard->ended_count;
}

bool route_await_packet(struct route *route, bool awaits)
{
    route_call(route, await_packet, &awaits);
    return awaits;
}

bool route_probe(struct route *route)
{
    if (route->shard.protocol->probe)
        route_run(route, probing_start);
    return route->shard.protocol->probe != NULL;
}

struct arrival {
    const struct ip *client;
    enum obstacle obstacle;
};

static void expect(struct shard *shard, void *arg)
{
    struct arrival *arrival = arg;

    arrival->obstacle = capacity_expect(shard, arrival->client);
}

enum obstacle route_expect(struct route *route, const struct ip *client)
{
    struct arrival arrival = { client, OBSTACLE_NONE };

    route_call(route, expect, &arrival);
    return arrival.obstacle;
}

struct outcome {
    size_t slot;
    const struct host_addrs *addrs;
    const struct post_result *posted; /* NULL for a lookup's. */
};

static void pass_outcome(struct shard *shard, void *arg)
{
    const struct outcome *outcome = arg;
    const struct protocol *protocol = shard->protocol;
    struct call call = call_for_shard(shard, NULL);

    if (outcome->posted && protocol->posted && !shard->stop_by_ns)
        protocol->posted(&call.ctx, outcome->slot, outcome->posted);
    else if (!outcome->posted && protocol->resolved && !shard->stop_by_ns)
        protocol->resolved(&call.ctx, outcome->slot, outcome->addrs);
    call_finish(&call);
}

void route_resolved(struct route *route, size_t slot, const struct host_addrs *addrs)
{
    route_call(route, pass_outcome, &(struct outcome){ slot, .addrs = addrs });
}

void route_posted(struct route *route, size_t slot, const struct post_result *result)
{
    route_call(route, pass_outcome, &(struct outcome){ slot, .posted = result });
}
