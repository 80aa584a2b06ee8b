/* The control thread's share of offloading: it asks the kernel for routes, which may block. */
#include "offload/service.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "io/netlink.h"
#include "offload/eligibility.h"
#include "offload/sessions.h"
#include "offload/strangers/screening.h"
#include "offload/timing.h"
#include "relay/keep.h"
#include "relay/relay.h"

#include <stdlib.h>

/* What a worker installs in one go: about a millisecond's work. */
enum { PLANS_MAX = 256, ROUNDS_MAX = 16 };

struct planner {
    struct offload offload;
    struct screening *screening;
    struct watcher watcher;
    struct event *timer;
    struct relay *relay;
    int routing;
    int routing_changes;
    int nat;
    bool insists; /* --offload on */
    bool told_of_nat;
    /* For the route in hand. */
    struct screen_report strangers;
    size_t count;
    size_t applied;
    struct offload_plan plans[(size_t)PLANS_MAX * ROUNDS_MAX];
};

static void explain_obstacle(struct shard *shard, void *arg)
{
    const struct planner *planner = arg;
    const char *obstacle = offload_obstacle(shard);

    if (obstacle == shard->offload_obstacle)
        return;
    shard->offload_obstacle = obstacle;
    if (obstacle)
        log_at(planner->insists ? LOG_WARN : LOG_INFO,
               "not offloaded: this route's sessions stay in user space",
               FIELD_TEXT("reason", obstacle), FIELD_TEXT("route", shard->spec->name));
    else
        log_info("this route's sessions can be offloaded again",
                 FIELD_TEXT("route", shard->spec->name));
}

static void tend_sessions(struct shard *shard, void *arg)
{
    struct planner *planner = arg;
    struct offload_plan plan;

    screen_report(shard, &planner->strangers);
    shard->engine->offload->sweep(shard);
    explain_obstacle(shard, planner);
    SESSION_EACH (session, shard)
        if (offload_tend(session, &plan) && planner->count < ARRAY_LEN(planner->plans))
            planner->plans[planner->count++] = plan;
}

/* The kernel program runs outside netfilter, so its datagrams would leave untranslated. */
static bool is_translated(struct planner *planner, const struct addr *ours,
                          const struct addr *theirs)
{
    if (!netlink_nat_translates(&planner->nat, ours, theirs))
        return false;
    if (!planner->told_of_nat)
        log_info("not offloaded: netfilter translates some sessions, and they stay in user space",
                 FIELD_ADDR("local", ours), FIELD_ADDR("remote", theirs));
    planner->told_of_nat = true;
    return true;
}

static bool plan_side(struct planner *planner, const struct addr *ours, const struct addr *theirs,
                      struct offload_side *side)
{
    struct netlink_route way;

    if (!netlink_route_find(planner->routing, &ours->ip, &theirs->ip, &way) ||
        (way.kind != ROUTE_LOCAL && way.kind != ROUTE_PLAIN) ||
        is_translated(planner, ours, theirs))
        return false;
    side->local = way.kind == ROUTE_LOCAL;
    side->interface = side->local ? LOOPBACK_INTERFACE : way.interface;
    side->mtu = forwarder_serve(planner->offload.forwarder, side->interface);
    if (way.mtu)
        side->mtu = MIN(side->mtu, way.mtu);
    return side->mtu > 0;
}

static void apply_plans(struct shard *shard, void *arg)
{
    struct planner *planner = arg;
    size_t end = MIN(planner->applied + PLANS_MAX, planner->count);

    while (planner->applied < end) {
        const struct offload_plan *plan = &planner->plans[planner->applied++];
        struct session *session = table_find(&shard->sessions, &plan->peer);

        if (session && session->view.id == plan->session_id)
            offload_apply(session, plan);
    }
}

static void tend_route(struct planner *planner, struct route *route)
{
    planner->count = planner->applied = 0;
    route_call(route, tend_sessions, planner);
    for (size_t i = 0; i < planner->count; i++) {
        struct offload_plan *plan = &planner->plans[i];

        plan->possible =
            plan_side(planner, &plan->peer.local, &plan->peer.addr, &plan->client_side) &&
            plan_side(planner, &plan->source, &plan->server, &plan->server_side);
    }
    while (planner->applied < planner->count)
        route_call(route, apply_plans, planner);
    screening_tend(planner->screening, route, &planner->strangers);
}

/* Hands sessions over, and renews the leases of those that are. */
static void on_timer(LOOP_ARG)
{
    struct planner *planner = arg;
    bool routing_changed = netlink_route_changed(planner->routing_changes);

    if (routing_changed) {
        planner->offload.routing_epoch++;
        forwarder_review(planner->offload.forwarder);
    }
    for (struct route *route = NULL; (route = relay_next_route(planner->relay, route));)
        tend_route(planner, route);
    screening_end_round(planner->screening, routing_changed);
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    if (change != ROUTE_STOPPING)
        route_call(route, explain_obstacle, CONTAINER_OF(watcher, struct planner, watcher));
}

static void on_sanction(struct watcher *watcher, const struct sanction *sanction,
                        enum sanction_change change)
{
    screening_follow_sanction(CONTAINER_OF(watcher, struct planner, watcher)->screening, sanction,
                              change == SANCTION_MADE);
}

static void leave_shard(struct shard *shard)
{
    screen_release(shard);
    SESSION_EACH (session, shard)
        if (session->flows)
            shard->engine->offload->release(session);
    shard->engine->offload->sweep(shard);
}

static void await_stopped_routes(struct relay *relay)
{
    while (relay_reap(relay))
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
}

static void run_on_routes(struct relay *relay, shard_action *run)
{
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        route_run(route, run);
}

static void count_clients(struct shard *shard)
{
    SESSION_EACH (session, shard)
        if (session->findable)
            shard->engine->screen->count_client(session, true);
}

/* Around an upgrade the routes run meanwhile, so the workers are parked while the hooks change. */
static bool plug_in(struct planner *planner, struct control *control, struct error *err)
{
    struct relay *relay = planner->relay;

    /* A session that is not counted now must not be counted out later. */
    await_stopped_routes(relay);
    relay_park(relay);
    planner->screening =
        screening_new(relay, planner->offload.forwarder, store_sanctions(control_store(control)),
                      planner->routing, err);
    if (planner->screening) {
        relay_use_offload(relay, &planner->offload.hooks);
        run_on_routes(relay, count_clients);
    }
    relay_unpark(relay);
    return planner->screening != NULL;
}

static void unplug(struct planner *planner)
{
    await_stopped_routes(planner->relay);
    run_on_routes(planner->relay, leave_shard);
    relay_park(planner->relay);
    relay_use_offload(planner->relay, NULL);
    relay_use_screen(planner->relay, NULL);
    relay_unpark(planner->relay);
    screening_free(planner->screening);
}

static void close_planner(struct control *control, void *state)
{
    struct planner *planner = state;

    if (!planner)
        return;
    control_unwatch(control, &planner->watcher);
    loop_drop(&planner->timer);
    if (planner->screening)
        unplug(planner);
    forwarder_free(planner->offload.forwarder);
    fd_close(&planner->routing);
    fd_close(&planner->nat);
    fd_close(&planner->routing_changes);
    free(planner);
}

/* Loads the kernel program. The error names what is missing. */
static bool load(struct planner *planner, struct error *err)
{
    struct forwarder *forwarder;

    planner->nat = netlink_nat_open();
    planner->routing = netlink_route_open();
    planner->routing_changes = netlink_route_watch();
    if (planner->routing < 0 || planner->routing_changes < 0)
        return error_errno(err, "it needs a netlink socket");
    forwarder = forwarder_new(err);
    if (forwarder)
        offload_init(&planner->offload, forwarder);
    return forwarder != NULL;
}

static bool open_planner(struct control *control, void **state, struct error *err)
{
    enum offload_mode mode = control_config(control)->offload;
    struct planner *planner;

    if (mode == OFFLOAD_OFF)
        return true;
    planner = calloc_or_error(sizeof *planner, err);
    if (!planner || !load(planner, err)) {
        close_planner(control, planner);
        if (mode == OFFLOAD_ON)
            return error_prefix(err, "--offload on is not possible: ");
        log_warn("offload is not possible, so all is relayed in user space",
                 FIELD_TEXT("reason", err->text));
        return true;
    }
    planner->insists = mode == OFFLOAD_ON;
    planner->relay = control_relay(control);
    planner->timer = event_new(control_base(control), -1, EV_PERSIST, on_timer, planner);
    if (!plug_in(planner, control, err) ||
        event_add(planner->timer, &(struct timeval){ .tv_usec = TEND_INTERVAL_NS / NS_PER_US }) !=
            0) {
        close_planner(control, planner);
        return error_no_memory(err);
    }
    planner->watcher.route = on_route;
    planner->watcher.sanction = on_sanction;
    control_watch(control, &planner->watcher);
    *state = planner;
    return true;
}

const struct service offload_service = { .open = open_planner,
                                         .close = close_planner,
                                         .outside_pause = true };
