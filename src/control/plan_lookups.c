#include "control/plan_lookups.h"

#include "relay/keep.h"

#include <stdlib.h>

enum { LOOKUPS_PER_STEP = SERVERS_MAX + 1 };

struct lookup {
    struct lookups *all;
    struct plan_step *step;
    const char *key;
    struct addr *addr;
    bool is_optional; /* The address that is there will do. */
};

struct lookups {
    struct resolver *resolver;
    struct plan *plan;
    void (*done)(struct plan *plan);
    size_t unresolved;
    struct lookup each[];
};

static void count_down(struct lookups *all)
{
    if (--all->unresolved > 0)
        return;
    all->done(all->plan);
    free(all);
}

static void on_resolved(void *arg, const struct resolved *found, const struct error *err)
{
    const struct lookup *lookup = arg;
    struct lookups *all = lookup->all;

    if (found) {
        *lookup->addr = found->best;
    } else if (!lookup->is_optional && !lookup->step->lack_key) {
        lookup->step->lack = *err;
        lookup->step->lack_key = lookup->key;
    }
    count_down(all);
}

static const struct route *running_namesake(const struct lookups *all, const struct plan_step *step)
{
    const struct route *route = relay_find_route(all->plan->relay, step->spec->name);

    return route && !route_wait(route) ? route : NULL;
}

/* A server that has not changed keeps its address, so that a DNS outage fails no reload. */
static bool keep_address(const struct route *running, const struct endpoint *server,
                         struct addr *addr)
{
    const struct endpoint *old;

    for (size_t i = 0; running && (old = route_spec_server(route_spec_of(running), i)); i++) {
        if (endpoint_equal(old, server)) {
            *addr = route_servers(running)->addrs[i];
            return true;
        }
    }
    return false;
}

static void resolve(struct lookups *all, size_t index)
{
    struct plan_step *step = &all->plan->steps[index];
    const struct route *running = running_namesake(all, step);
    const struct endpoint *server;

    for (size_t i = 0; (server = route_spec_server(step->spec, i)); step->servers.count = ++i) {
        struct lookup *lookup = &all->each[index * LOOKUPS_PER_STEP + i];

        *lookup =
            (struct lookup){ all, step, i ? "backup_server" : "server", &step->servers.addrs[i] };
        if (keep_address(running, server, lookup->addr))
            continue;
        all->unresolved++;
        resolver_lookup(all->resolver, server, NULL, on_resolved, lookup);
    }
}

/* A reload follows a name that has moved, and keeps the address of one that does not resolve. */
static void resolve_listen(struct lookups *all, size_t index)
{
    struct plan_step *step = &all->plan->steps[index];
    struct lookup *lookup = &all->each[index * LOOKUPS_PER_STEP + SERVERS_MAX];
    const struct endpoint *listen = &step->spec->listen;
    const struct route *running = running_namesake(all, step);

    *lookup = (struct lookup){ all, step, "listen", &step->listen };
    lookup->is_optional = running && endpoint_equal(&route_spec_of(running)->listen, listen);
    if (lookup->is_optional) {
        step->listen = route_listen(running);
        step->listen.port = listen->addr.port;
    }
    all->unresolved++;
    resolver_lookup(all->resolver, listen, &step->listen, on_resolved, lookup);
}

void plan_look_up(struct resolver *resolver, struct plan *plan, void (*done)(struct plan *plan))
{
    struct lookups *all =
        calloc(1, sizeof *all + plan->count * LOOKUPS_PER_STEP * sizeof(struct lookup));

    if (!all) {
        plan->result.status = CHANGE_FAILED;
        error_no_memory(&plan->result.err);
        done(plan);
        return;
    }
    /* One more than there are lookups, until all of them have been started. */
    *all = (struct lookups){ resolver, plan, done, .unresolved = 1 };
    for (size_t i = 0; i < plan->count; i++) {
        if (relay_recall(plan->relay, &plan->steps[i]))
            continue;
        resolve(all, i);
        resolve_listen(all, i);
    }
    count_down(all);
}
