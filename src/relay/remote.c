#include "relay/remote.h"

#include "engine/call.h"
#include "engine/events.h"
#include "engine/links.h"
#include "relay/state.h"

#include <string.h>

struct visit {
    const struct selector *selector;
    void (*run)(struct session *session, void *arg);
    void *arg;
    size_t found;
};

static void visit_route(struct shard *shard, void *arg)
{
    struct visit *visit = arg;

    visit->found += engine_visit(shard, visit->selector, visit->run, visit->arg);
}

/* Returns how many there were. */
static size_t visit_selected(struct relay *relay, const struct selector *selector,
                             void (*run)(struct session *session, void *arg), void *arg)
{
    struct visit visit = { selector, run, arg };

    LIST_EACH_OF (struct route, route, &relay->routes, node) {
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

    if (info)
        observe_session(session, info);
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
    size_t queries;
    size_t queries_obeyed;
    size_t spared;
};

static void give_order(struct session *session, void *arg)
{
    struct ordering *ordering = arg;
    bool is_query = session->view.trust == TRUST_QUERY;

    if (level_yields_to(ordering->order->level, call_level(session))) {
        ordering->spared++;
        /* The mute may have taken the place of one that did hold. */
        if (ordering->order->kind == ORDER_CHECK_MUTE)
            call_order(session, ordering->order);
        return;
    }
    ordering->queries += is_query;
    if (call_order(session, ordering->order))
        (*(is_query ? &ordering->queries_obeyed : &ordering->obeyed))++;
}

struct order_tally relay_order(struct relay *relay, const struct selector *selector,
                               const struct order *order)
{
    struct ordering ordering = { order };
    size_t found = visit_selected(relay, selector, give_order, &ordering);

    found -= ordering.spared;
    /* A client may query the server from a second port while it plays, and is still one player. */
    if (found > ordering.queries)
        return (struct order_tally){ found - ordering.queries, ordering.obeyed };
    return (struct order_tally){ found, ordering.queries_obeyed };
}

struct rebinding {
    enum rebind rebind;
    size_t moved;
};

static void rebind_session(struct session *session, void *arg)
{
    struct rebinding *rebinding = arg;
    const struct transport *transport = session->shard->transport;
    void (*move)(struct session *) =
        rebinding->rebind == REBIND_ADDRESS ? transport->rebind_address : transport->rebind;
    struct addr before = session->view.source;

    if (move)
        move(session);
    rebinding->moved += !addr_equal(&before, &session->view.source);
}

struct order_tally relay_rebind(struct relay *relay, const struct selector *selector,
                                enum rebind rebind)
{
    struct rebinding rebinding = { rebind };
    size_t found = visit_selected(relay, selector, rebind_session, &rebinding);

    return (struct order_tally){ found, rebinding.moved };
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

    session->shard->protocol->reply(&call.ctx, reply->command, reply->result);
    call_finish(&call);
}

void route_reply(struct route *route, uint64_t session_id, const struct command *command,
                 const struct command_result *result)
{
    const struct selector selector = { .session_id = session_id };
    struct reply reply = { command, result };

    if (session_id && route->shard.protocol->reply)
        route_call(route, visit_route, &(struct visit){ &selector, pass_reply, &reply });
}
