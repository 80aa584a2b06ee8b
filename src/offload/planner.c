#include "offload/planner.h"

#include "base/file.h"
#include "base/log.h"
#include "io/netlink.h"
#include "offload/sessions.h"
#include "relay/relay.h"

#include <stdlib.h>

/* What a worker installs in one go: about a millisecond's work. */
enum { PLANS_MAX = 256, ROUNDS_MAX = 16 };

struct planning {
    size_t count;
    struct offload_plan plans[(size_t)PLANS_MAX * ROUNDS_MAX];
    size_t applied;
};

void offload_free(struct offload *offload, struct relay *relay)
{
    if (!offload)
        return;
    relay_use_offload(relay, NULL);
    forwarder_free(offload->forwarder);
    fd_close(&offload->routing);
    fd_close(&offload->nat);
    fd_close(&offload->routing_changes);
    free(offload->planning);
    free(offload);
}

struct offload *offload_new(struct relay *relay, struct error *err)
{
    struct offload *offload = calloc(1, sizeof *offload);

    if (!offload) {
        error_no_memory(err);
        return NULL;
    }
    offload->nat = netlink_nat_open();
    offload->routing = netlink_route_open();
    offload->routing_changes = netlink_route_watch();
    offload->routing_epoch = 1;
    if (offload->routing < 0 || offload->routing_changes < 0)
        error_errno(err, "it needs a netlink socket");
    else if (!(offload->planning = malloc(sizeof *offload->planning)))
        error_no_memory(err);
    else
        offload->forwarder = forwarder_new(err);
    if (!offload->forwarder) {
        offload_free(offload, relay);
        return NULL;
    }
    offload->meters = forwarder_meters(offload->forwarder);
    for (size_t slot = OFFLOAD_SESSIONS_MAX; slot-- > 0;)
        offload->free_slots[offload->free_count++] = (uint16_t)slot;
    offload->hooks = offload_session_hooks;
    relay_use_offload(relay, &offload->hooks);
    return offload;
}

static void find_obstacle(struct shard *shard, void *obstacle)
{
    *(const char **)obstacle = offload_obstacle(shard);
}

const char *offload_route_obstacle(struct route *route)
{
    const char *obstacle;

    route_call(route, find_obstacle, &obstacle);
    return obstacle;
}

static void tend_sessions(struct shard *shard, void *arg)
{
    struct planning *planning = arg;
    struct offload_plan plan;

    offload_session_hooks.sweep(shard);
    if (offload_obstacle(shard))
        return;
    SESSION_EACH (session, shard)
        if (offload_tend(session, &plan) && planning->count < ARRAY_LEN(planning->plans))
            planning->plans[planning->count++] = plan;
}

/* The kernel program runs outside netfilter, so its datagrams would leave untranslated. */
static bool is_translated(struct offload *offload, const struct addr *ours,
                          const struct addr *theirs)
{
    if (!netlink_nat_translates(&offload->nat, ours, theirs))
        return false;
    if (!offload->told_of_nat)
        log_info("not offloaded: netfilter translates some sessions, and they stay in user space",
                 FIELD_ADDR("local", ours), FIELD_ADDR("remote", theirs));
    offload->told_of_nat = true;
    return true;
}

static bool plan_side(struct offload *offload, const struct addr *ours, const struct addr *theirs,
                      struct offload_side *side)
{
    struct netlink_route way;

    if (!netlink_route_find(offload->routing, &ours->ip, &theirs->ip, &way) ||
        (way.kind != ROUTE_LOCAL && way.kind != ROUTE_PLAIN) ||
        is_translated(offload, ours, theirs))
        return false;
    side->local = way.kind == ROUTE_LOCAL;
    side->interface = side->local ? LOOPBACK_INTERFACE : way.interface;
    side->mtu = forwarder_serve(offload->forwarder, side->interface);
    if (way.mtu)
        side->mtu = MIN(side->mtu, way.mtu);
    return side->mtu > 0;
}

static void apply_plans(struct shard *shard, void *arg)
{
    struct planning *planning = arg;
    size_t end = MIN(planning->applied + PLANS_MAX, planning->count);

    while (planning->applied < end) {
        const struct offload_plan *plan = &planning->plans[planning->applied++];
        struct session *session = table_find(&shard->sessions, &plan->peer);

        if (session && session->view.id == plan->session_id)
            offload_apply(session, plan);
    }
}

static void tend_route(struct offload *offload, struct route *route)
{
    struct planning *planning = offload->planning;

    planning->count = planning->applied = 0;
    route_call(route, tend_sessions, planning);
    for (size_t i = 0; i < planning->count; i++) {
        struct offload_plan *plan = &planning->plans[i];

        plan->possible =
            plan_side(offload, &plan->peer.local, &plan->peer.addr, &plan->client_side) &&
            plan_side(offload, &plan->source, &plan->server, &plan->server_side);
    }
    while (planning->applied < planning->count)
        route_call(route, apply_plans, planning);
}

void offload_tend_routes(struct offload *offload, struct relay *relay)
{
    if (netlink_route_changed(offload->routing_changes)) {
        offload->routing_epoch++;
        forwarder_review(offload->forwarder);
    }
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        tend_route(offload, route);
}
