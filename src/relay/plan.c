#include "relay/plan.h"

#include "base/log.h"
#include "games/game.h"
#include "io/udp.h"
#include "relay/descriptors.h"
#include "relay/relay.h"
#include "relay/revival.h"

#include <errno.h>
#include <string.h>

/* Below this, a few dozen players already collide more often than not. */
enum { POOL_SMALL = 2048 };

/* Goes with the text that is in the result. Returns false. */
static bool refuse(struct plan *plan, enum change_status status, const char *key)
{
    plan->result.status = status;
    plan->result.key = key;
    return false;
}

static bool is_followed(const struct plan *plan, const struct route *route)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->steps[i].before == route)
            return true;
    return false;
}

static bool has_name(const struct route *route, const struct route_spec *spec)
{
    return strcmp(route_spec_of(route)->name, spec->name) == 0;
}

static bool shares_port(const struct route *route, const struct plan_step *step)
{
    return route_shares_port(route, &step->listen, step->spec->port_count);
}

static bool is_leaving(const struct plan *plan, const struct route *route)
{
    if (!route->is_unclaimed)
        return plan->replaces && plan->replaces(plan, route);
    for (size_t i = 0; i < plan->count; i++)
        if (has_name(route, plan->steps[i].spec) || shares_port(route, &plan->steps[i]))
            return true;
    return false;
}

/* A port that stays open keeps its socket, first for the route that had it and then for any. */
static void find_predecessors(struct plan *plan, bool by_name)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct plan_step *step = &plan->steps[i];

        for (struct route *old = NULL;
             !step->before && (old = relay_next_route(plan->relay, old));) {
            bool stays = shares_port(old, step) ||
                         (by_name && endpoint_equal(&step->spec->listen, &old->spec->listen));

            if (stays && (!by_name || has_name(old, step->spec)) && is_leaving(plan, old) &&
                !is_followed(plan, old))
                step->before = old;
        }
    }
}

static bool check_against_others(struct plan *plan)
{
    size_t total = plan->count;

    LIST_EACH_OF (struct route, other, &plan->relay->routes, node) {
        if (is_leaving(plan, other))
            continue;
        total++;
        for (size_t i = 0; i < plan->count; i++) {
            const struct route_spec *spec = plan->steps[i].spec;

            if (has_name(other, spec)) {
                error_set(&plan->result.err, "there already is a route \"%s\"", spec->name);
                return refuse(plan, CHANGE_CONFLICT, "name");
            }
            if (shares_port(other, &plan->steps[i])) {
                error_set(&plan->result.err,
                          "cannot listen on \"%s\": the route \"%s\" has that port",
                          endpoint_text(&spec->listen).text, other->spec->name);
                return refuse(plan, CHANGE_CONFLICT, "listen");
            }
        }
    }
    if (total <= ROUTES_MAX)
        return true;
    error_set(&plan->result.err, "there can be at most %d routes", ROUTES_MAX);
    return refuse(plan, CHANGE_INVALID, NULL);
}

static struct hop hop_of(const struct plan_step *step)
{
    const struct route *bound = step->is_update ? step->before : step->route;

    if (bound && bound->wait)
        return route_hop(bound);
    return (struct hop){ bound ? bound->listen : step->listen, step->servers.addrs[0],
                         step->spec->port_count, step->servers.addrs + 1, step->servers.count - 1 };
}

/* Among the routes as they will be once the plan stands. */
static bool check_for_loops(struct plan *plan)
{
    struct hop hops[ROUTES_MAX];
    size_t count = 0;

    for (; count < plan->count; count++)
        hops[count] = hop_of(&plan->steps[count]);
    LIST_EACH_OF (struct route, other, &plan->relay->routes, node)
        if (!is_leaving(plan, other))
            hops[count++] = route_hop(other);
    for (size_t i = 0; i < plan->count; i++) {
        const struct route_spec *spec = plan->steps[i].spec;

        if (!hops_loop(hops, count, i, udp_is_local))
            continue;
        error_set(&plan->result.err,
                  "server \"%s\" leads back to the route \"%s\" itself: name the game server's own "
                  "port",
                  endpoint_text(&spec->server).text, spec->name);
        return refuse(plan, CHANGE_INVALID, "server");
    }
    return true;
}

/* A socket passes only to the route that follows its own, so the holder may be midlane itself. */
static void explain_port_in_use(struct plan *plan, const struct plan_step *step)
{
    LIST_EACH_OF (struct route, old, &plan->relay->routes, node)
        if (old != step->before && shares_port(old, step))
            error_set(&plan->result.err,
                      "cannot listen on \"%s\": the route \"%s\" still has that port (split or "
                      "join port ranges in two reloads: free the port, then use it)",
                      endpoint_text(&step->spec->listen).text, old->spec->name);
}

static bool refuse_step(struct plan *plan, const struct plan_step *step, enum change_status status,
                        const char *key)
{
    if (plan->count > 1)
        error_prefix(&plan->result.err, "route \"%s\": ", step->spec->name);
    return refuse(plan, status, key);
}

/* Makes their pools. Returns the key at fault, or NULL if the route can serve them all. */
static const char *check_servers(const struct relay *relay, const struct route_spec *spec,
                                 struct addr listen, struct servers *servers, struct error *err)
{
    for (size_t i = 0; i < servers->count && spec->transport == TRANSPORT_SERVER; i++) {
        struct hop hop = { listen, servers->addrs[i], spec->port_count };

        if (hop_leads_to(&hop, &hop, udp_is_local)) {
            error_set(err,
                      "server \"%s\" is where midlane itself listens (%s), so the route points at "
                      "itself: name the game server's own port",
                      endpoint_text(route_spec_server(spec, i)).text, addr_text(&listen).text);
            return i == 0 ? "server" : "backup_server";
        }
        if (!pool_init(&servers->pools[i], &spec->source_pool, &hop.server.ip,
                       relay->sources.machine_key, err))
            return "source_pool";
    }
    return NULL;
}

bool plan_move_server(struct route *route, size_t index, const struct addr *server,
                      struct error *err)
{
    struct servers servers = route->servers;

    servers.addrs[index] = *server;
    if (check_servers(route->relay, route->spec, route->listen, &servers, err))
        return false;
    route_update(route, route->spec, &servers);
    return true;
}

static bool can_update(const struct plan_step *step)
{
    const struct route *before = step->before;
    const struct route_spec *spec = step->spec;
    const struct route_spec *old = before->spec;
    struct addr asked = before->listen;

    asked.port = old->listen.addr.port;
    return !before->wait && has_name(before, spec) && old->transport == spec->transport &&
           old->game == spec->game && old->port_count == spec->port_count &&
           (addr_equal(&asked, &step->listen) || addr_equal(&before->listen, &step->listen));
}

/* A route that runs is never traded for one that waits: a mistyped name would end its games. */
static bool prepare_to_wait(struct plan *plan, struct plan_step *step, const char *key)
{
    const struct route *namesake = relay_find_route(plan->relay, step->spec->name);

    step->is_update = false;
    if (!plan->may_wait || (step->before && !step->before->wait) || (namesake && !namesake->wait)) {
        plan->result.is_early = true;
        return refuse_step(plan, step, CHANGE_INVALID, key);
    }
    step->route = route_new(plan->relay, step->spec, &step->listen,
                            &(struct servers){ 1, { step->spec->server.addr } }, NULL,
                            &plan->result.err, &plan->result.err);
    return step->route || refuse_step(plan, step, CHANGE_FAILED, NULL);
}

static bool prepare_step(struct plan *plan, struct plan_step *step)
{
    struct route_spec *spec = step->spec;
    const char *key;

    if (step->lack_key) {
        plan->result.err = step->lack;
        return prepare_to_wait(plan, step, step->lack_key);
    }
    step->is_update = step->before && can_update(step);
    key = check_servers(plan->relay, spec, hop_of(step).listen, &step->servers, &plan->result.err);
    if (key && strcmp(key, "source_pool") == 0 && errno == EADDRNOTAVAIL)
        return prepare_to_wait(plan, step, key);
    if (key)
        return refuse_step(plan, step, CHANGE_INVALID, key);
    if (step->is_update)
        return true;
    relay_free_ports(plan->relay, &step->listen, spec->port_count);
    step->route = route_new(plan->relay, spec, &step->listen, &step->servers, step->before, NULL,
                            &plan->result.err);
    if (step->route)
        return true;
    if (errno == EADDRNOTAVAIL || errno == ENODEV)
        return prepare_to_wait(plan, step, "listen");
    if (errno == EINVAL || errno == EACCES)
        return refuse_step(plan, step, CHANGE_INVALID, "listen");
    if (errno != EADDRINUSE)
        return refuse_step(plan, step, CHANGE_FAILED, NULL);
    explain_port_in_use(plan, step);
    return refuse_step(plan, step, CHANGE_CONFLICT, "listen");
}

static bool prepare(struct plan *plan)
{
    if (!check_against_others(plan))
        return false;
    find_predecessors(plan, true);
    find_predecessors(plan, false);
    for (size_t i = 0; i < plan->count; i++)
        if (!prepare_step(plan, &plan->steps[i]))
            return false;
    return check_for_loops(plan);
}

static void warn_of_small_pool(const struct plan_step *step)
{
    const struct pool *pool = &step->servers.pools[0];

    if (pool->enabled && pool_size(pool) > 1 && pool_size(pool) < POOL_SMALL)
        log_warn("source pool is small: clients will collide, and a ban on the server may hit "
                 "another player later (a /20 or larger is better)",
                 FIELD_TEXT("pool", cidr_text(&pool->range).text),
                 FIELD_COUNT("addresses", pool_size(pool)), FIELD_TEXT("route", step->spec->name));
}

static void warn_of_one_address(const struct plan_step *step)
{
    const struct route *before = step->is_update ? step->before : NULL;

    for (size_t i = 0; i < step->servers.count; i++) {
        const struct addr *server = &step->servers.addrs[i];
        const char *warning = game_one_address_warning(step->spec, &server->ip);

        if (warning && !(before && i < before->servers.count &&
                         game_one_address_warning(before->spec, &before->servers.addrs[i].ip)))
            log_warn(warning, FIELD_ADDR("server", server), FIELD_TEXT("route", step->spec->name));
    }
}

static void stop_route(struct plan *plan, struct route *route, bool followed)
{
    if (plan->stopping && !route->is_unclaimed)
        plan->stopping(plan, route, followed);
    if (followed && route->shard.transport->pause)
        route_run(route, route->shard.transport->pause);
    relay_remove(plan->relay, route);
}

/* A drain or a link that was set while it waited. */
static void take_over_wishes(struct route *route, struct route *waiting)
{
    struct link_change change;
    struct route_info info;

    route_read(waiting, &info);
    for (size_t d = 0; d < DIRECTIONS; d++) {
        change.netem[d] = info.netem[d];
        change.changes[d] = !link_spec_equal(info.netem[d], info.spec->netem[d]);
    }
    route_set_link(route, &change);
    route_set_draining(route, info.draining);
    route_info_fini(&info);
}

static void commit_step(struct plan *plan, struct plan_step *step)
{
    const struct route_spec *old = step->is_update ? step->before->spec : NULL;

    /* To all above the relay, a restored route is a new one. */
    step->is_update = old && !step->before->is_unclaimed;
    if (old || !step->route->wait) {
        if (!step->is_update ||
            !cidr_equal(&old->source_pool.range, &step->spec->source_pool.range))
            warn_of_small_pool(step);
        warn_of_one_address(step);
    }
    if (old) {
        step->changes_link = !link_spec_equal(old->netem[UP], step->spec->netem[UP]) ||
                             !link_spec_equal(old->netem[DOWN], step->spec->netem[DOWN]);
        descriptors_release(plan->relay, old);
        step->route = step->before;
        step->route->is_unclaimed = false;
        route_update(step->route, step->spec, &step->servers);
    } else {
        if (step->before && step->before->wait && has_name(step->before, step->spec))
            take_over_wishes(step->route, step->before);
        if (step->before)
            stop_route(plan, step->before, true);
        list_append(&plan->relay->routes, &step->route->node);
    }
}

bool plan_apply(struct plan *plan)
{
    revival_for_plan(plan);
    for (size_t i = 0; i < plan->count; i++)
        descriptors_claim(plan->relay, plan->steps[i].spec);
    if (!prepare(plan)) {
        for (size_t i = 0; i < plan->count; i++) {
            descriptors_release(plan->relay, plan->steps[i].spec);
            if (plan->steps[i].route)
                route_free(plan->steps[i].route);
        }
        return false;
    }
    LIST_EACH_OF (struct route, old, &plan->relay->routes, node)
        if (is_leaving(plan, old) && !is_followed(plan, old))
            stop_route(plan, old, false);
    for (size_t i = 0; i < plan->count; i++)
        commit_step(plan, &plan->steps[i]);
    descriptors_check(plan->relay);
    plan->result.route = plan->count ? plan->steps[0].route : NULL;
    return true;
}
