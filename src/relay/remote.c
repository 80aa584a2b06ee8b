/* Doing something to the sessions that a selector picks, on whichever workers they live. */
#include "engine/call.h"
#include "engine/links.h"
#include "offload/sessions.h"

#include <string.h>

struct visit {
    const struct selector *selector;
    void (*run)(struct session *session, void *arg);
    void *arg;
    size_t found;
};

static bool is_selected(const struct session *session, const struct selector *selector)
{
    return session->state == SESSION_LIVE &&
           (!selector->session_id || selector->session_id == session->view.id) &&
           (!selector->has_range || cidr_contains(&selector->range, &session->view.peer.addr.ip));
}

static void visit_route(struct route *route, void *arg)
{
    struct visit *visit = arg;

    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        if (!is_selected(session, visit->selector))
            continue;
        visit->found++;
        visit->run(session, visit->arg);
        if (visit->selector->session_id)
            break;
    }
}

/* Returns how many there were. */
static size_t visit_selected(struct relay *relay, const struct selector *selector,
                             void (*run)(struct session *session, void *arg), void *arg)
{
    struct visit visit = { selector, run, arg };

    LIST_EACH (node, &relay->routes) {
        struct route *route = CONTAINER_OF(node, struct route, node);

        if (!selector->route[0] || strcmp(selector->route, route->spec->name) == 0)
            route_call(route, visit_route, &visit);
        if (selector->session_id && visit.found)
            break;
    }
    return visit.found;
}

static void list_session(struct session *session, void *arg)
{
    struct session_info *info = session_list_add(arg);

    offload_collect(session);
    if (info)
        session_describe(session, info);
}

bool relay_list_sessions(struct relay *relay, const struct selector *selector,
                         struct session_list *out)
{
    size_t before = out->count;
    size_t found = visit_selected(relay, selector, list_session, out);

    session_list_sort(out);
    return out->count - before == found;
}

struct ordering {
    const struct order *order;
    size_t obeyed;
};

static void give_order(struct session *session, void *arg)
{
    struct ordering *ordering = arg;

    ordering->obeyed += session_obey(session, ordering->order);
}

struct order_tally relay_order(struct relay *relay, const struct selector *selector,
                               const struct order *order)
{
    struct ordering ordering = { order };
    size_t found = visit_selected(relay, selector, give_order, &ordering);

    return (struct order_tally){ found, ordering.obeyed };
}

static void set_own_link(struct session *session, void *arg)
{
    if (!(arg ? links_set_own(session, arg) : links_restore(session)))
        log_warn("out of memory: the session keeps a clean link",
                 FIELD_ADDR("client", &session->view.peer.addr));
}

bool relay_set_session_link(struct relay *relay, uint64_t session_id,
                            const struct link_change *change)
{
    return visit_selected(relay, &(struct selector){ .session_id = session_id }, set_own_link,
                          (void *)change) > 0;
}

struct reply {
    const struct command *command;
    const struct command_result *result;
};

static void pass_reply(struct session *session, void *arg)
{
    const struct reply *reply = arg;
    struct call call = call_for_session(session);

    session->route->protocol->reply(&call.ctx, reply->command, reply->result);
    call_finish(&call);
}

void route_reply(struct route *route, uint64_t session_id, const struct command *command,
                 const struct command_result *result)
{
    const struct selector selector = { .session_id = session_id };
    struct reply reply = { command, result };

    if (session_id && route->protocol->reply)
        route_call(route, visit_route, &(struct visit){ &selector, pass_reply, &reply });
}
