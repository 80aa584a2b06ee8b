#include "control/dns.h"

#include "base/log.h"

#include <stdlib.h>

/* One for each server that has a name. */
struct refresh {
    struct list node;
    struct control *control;
    uint64_t route_id;
    size_t index;
    struct endpoint asked;
    bool under_way;
    bool failing;
};

static void on_server(void *arg, const struct resolved *found, const struct error *err)
{
    const struct addr *addr = found ? &found->best : NULL;
    struct refresh *refresh = arg;
    struct route *route = relay_route_by_id(refresh->control->relay, refresh->route_id);
    const struct endpoint *server =
        route ? route_spec_server(route_spec_of(route), refresh->index) : NULL;
    struct error refusal;
    struct addr current;
    const char *name;

    refresh->under_way = false;
    if (!server || refresh->control->quitting || !endpoint_equal(server, &refresh->asked))
        return;
    current = route_servers(route)->addrs[refresh->index];
    name = route_spec_of(route)->name;
    if (addr && !addr_equal(addr, &current)) {
        if (plan_move_server(route, refresh->index, addr, &refusal)) {
            log_info("server address changed", FIELD_TEXT("name", refresh->asked.host),
                     FIELD_ADDR("server", addr), FIELD_ADDR("was", &current),
                     FIELD_TEXT("route", name));
        } else {
            addr = NULL;
            err = &refusal;
        }
    }
    if (!addr && !refresh->failing)
        log_warn("keeping the server's last address", FIELD_TEXT("name", refresh->asked.host),
                 FIELD_ADDR("server", &current), FIELD_TEXT("error", err->text),
                 FIELD_TEXT("route", name));
    refresh->failing = !addr;
}

static struct refresh *refresh_for(struct control *control, const struct route *route, size_t index)
{
    struct refresh *refresh;

    LIST_EACH_OF (struct refresh, known, &control->refreshes, node)
        if (known->route_id == route_id(route) && known->index == index)
            return known;
    refresh = calloc(1, sizeof *refresh);
    if (refresh) {
        refresh->control = control;
        refresh->route_id = route_id(route);
        refresh->index = index;
        list_append(&control->refreshes, &refresh->node);
    }
    return refresh;
}

static void drop_refreshes(struct control *control, bool all)
{
    LIST_EACH_OF (struct refresh, refresh, &control->refreshes, node) {
        if (all || (!refresh->under_way && !relay_route_by_id(control->relay, refresh->route_id))) {
            list_remove(&refresh->node);
            free(refresh);
        }
    }
}

static void refresh_route(struct control *control, const struct route *route)
{
    const struct endpoint *server;

    for (size_t i = 0; (server = route_spec_server(route_spec_of(route), i)); i++) {
        struct refresh *refresh = endpoint_has_name(server) ? refresh_for(control, route, i) : NULL;
        struct addr current = route_servers(route)->addrs[i];

        if (!refresh || refresh->under_way)
            continue;
        refresh->asked = *server;
        refresh->under_way = true;
        resolver_lookup(&control->resolver, server, &current, on_server, refresh);
    }
}

void dns_refresh_servers(struct control *control)
{
    drop_refreshes(control, false);
    for (struct route *route = NULL; (route = relay_next_route(control->relay, route));)
        if (!route_wait(route))
            refresh_route(control, route);
}

void dns_forget(struct control *control)
{
    drop_refreshes(control, true);
}

struct inquiry {
    struct control *control;
    uint64_t route_id;
    size_t slot;
};

static void answer(const struct inquiry *inquiry, const struct host_addrs *addrs)
{
    struct route *route = relay_route_by_id(inquiry->control->relay, inquiry->route_id);

    if (route && !inquiry->control->quitting)
        route_resolved(route, inquiry->slot, addrs);
}

static void on_inquiry(void *arg, const struct resolved *found, const struct error *err)
{
    (void)err;
    ((struct inquiry *)arg)->control->protocol_lookups--;
    answer(arg, found ? &found->families : NULL);
    free(arg);
}

void dns_serve(struct control *control, const struct relay_request *request)
{
    const struct inquiry inquiry = { control, request->route_id, request->slot };
    struct inquiry *kept = malloc(sizeof *kept);

    if (!kept) {
        answer(&inquiry, NULL);
        return;
    }
    *kept = inquiry;
    control->protocol_lookups++;
    resolver_lookup(&control->resolver, &request->endpoint, NULL, on_inquiry, kept);
}
