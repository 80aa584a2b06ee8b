#include "engine/shard_life.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/capacity.h"
#include "engine/events.h"
#include "engine/links.h"
#include "engine/probing.h"

#include <string.h>

#define STOP_GRACE_NS NS_PER_S

static void call_protocol(struct shard *shard, void (*function)(struct protocol_context *ctx))
{
    struct call call = call_for_shard(shard, NULL);

    if (function)
        function(&call.ctx);
    call_finish(&call);
}

static void on_timer(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, timer);

    shard->timer_ns = shard->view.deadline_ns = NEVER;
    shard->view.wants_probe = false;
    if (!shard->stop_by_ns)
        call_protocol(shard, shard->protocol->route_wake);
    if (shard->view.wants_probe)
        probing_start(shard);
}

/* The client's next datagram opens a session with the server that the route has now. */
static void end_if_superseded(struct session *session, void *arg)
{
    (void)arg;
    if (!session_is_superseded(session))
        return;
    session->shard->may_have_superseded = true;
    session_collect(session);
    if (session_retries_in_vain(session))
        session_end(session, END_SUPERSEDED, NULL);
}

/* Finds the sessions that cannot work any more, which their own retries would keep alive. */
static void on_review(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, review);

    shard->reviewing = false;
    if (shard->session_count == 0 || shard->stop_by_ns)
        return;
    if (shard->may_have_superseded) {
        shard->may_have_superseded = false;
        engine_visit(shard, NULL, end_if_superseded, NULL);
    }
    if (shard->transport->review)
        shard->transport->review(shard);
    shard_keep_reviewing(shard);
}

static void show_settings(struct shard *shard)
{
    shard->view.spec = shard->spec;
    shard->view.server = shard->backend.addr;
    shard->view.pooled = shard->backend.pool.enabled;
}

bool shard_open(struct shard *shard, const struct shard *before, struct error *err)
{
    struct call call = call_for_shard(shard, NULL);

    show_settings(shard);
    shard->view.listen = shard->spec->listen;
    shard->view.records_inputs = shard->engine->settings.record_input != NULL;
    shard->timer_ns = shard->view.deadline_ns = NEVER;
    shard->netem[UP] = link_spec_ref(shard->spec->netem[UP]);
    shard->netem[DOWN] = link_spec_ref(shard->spec->netem[DOWN]);
    list_init(&shard->by_age);
    list_init(&shard->released_flows);
    if (!TABLE_INIT(&shard->sessions, struct session, node, view.peer) || !capacity_init(shard) ||
        !worker_add_timer(shard->worker, &shard->timer, on_timer) ||
        !worker_add_timer(shard->worker, &shard->review, on_review) || !probing_init(shard))
        return error_no_memory(err);
    if (!shard->transport->open(shard, before, err))
        return false;
    shard->protocol_open = !shard->protocol->route_open || shard->protocol->route_open(&call.ctx);
    return shard->protocol_open || error_no_memory(err);
}

void shard_start(struct shard *shard)
{
    shard->since_ms = shard->worker->unix_ms;
    shard->transport->start(shard);
    call_protocol(shard, NULL);
}

static void follow_link(struct session *session, void *complete)
{
    *(bool *)complete &= links_follow_route(session);
}

void shard_set_link(struct shard *shard, const struct link_change *change)
{
    bool complete = true;

    for (size_t d = 0; d < DIRECTIONS; d++) {
        struct link_spec *old = shard->netem[d];

        if (change && !change->changes[d])
            continue;
        shard->netem[d] = link_spec_ref(change ? change->netem[d] : shard->spec->netem[d]);
        link_spec_unref(old);
    }
    engine_visit(shard, NULL, follow_link, &complete);
    if (!complete)
        log_warn("out of memory: some sessions keep a clean link",
                 FIELD_TEXT("route", shard->spec->name));
}

static void follow_spec(struct session *session, void *arg)
{
    (void)arg;
    capacity_recount(session);
    session_take_back(session);
    if (!route_spec_allows(session->shard->spec, &session->view.peer.addr.ip))
        call_order(session, &(struct order){ .kind = ORDER_KICK,
                                             .reason = "Your address is not allowed here" });
}

void shard_update(struct shard *shard, struct route_spec *spec, const struct backend *backend)
{
    struct link_change change = { .netem = { spec->netem[UP], spec->netem[DOWN] } };
    bool is_new_spec = spec != shard->spec;

    /* A link that was set live stays, unless the file has something new to say about it. */
    for (size_t d = 0; d < DIRECTIONS; d++)
        change.changes[d] = !link_spec_equal(shard->spec->netem[d], spec->netem[d]);
    if (!addr_equal(&shard->backend.addr, &backend->addr))
        probing_forget_server(shard);
    shard->backend.addr = backend->addr;
    shard->backend.pool = backend->pool;
    shard->spec = spec;
    shard->may_have_superseded = true;
    if (spec->has_seed)
        shard->seed = spec->seed;
    show_settings(shard);
    shard_set_link(shard, &change);
    call_protocol(shard, shard->protocol->route_changed);
    if (is_new_spec)
        engine_visit(shard, NULL, follow_spec, NULL);
}

static size_t count_offloaded(struct shard *shard)
{
    size_t count = 0;

    shard->engine->offload->sweep(shard);
    SESSION_EACH (session, shard) {
        session_collect(session);
        count += session->offloaded;
    }
    return count;
}

void shard_read(struct shard *shard, struct route_info *out)
{
    size_t offloaded = shard->engine->offload ? count_offloaded(shard) : 0;

    if (shard->transport->count_overflow)
        shard->transport->count_overflow(shard);
    *out = (struct route_info){
        .id = shard->route_id,
        .spec = route_spec_ref(shard->spec),
        .listen = shard->view.listen,
        .server = shard->backend.addr,
        .seed = shard->seed,
        .netem = { link_spec_ref(shard->netem[UP]), link_spec_ref(shard->netem[DOWN]) },
        .health = shard->backend.health,
        .draining = shard->draining,
        .since_ms = shard->since_ms,
        .sessions = shard->session_count - shard->ended_count,
        .offloaded = offloaded,
        .sessions_opened = shard->sessions_opened,
    };
    memcpy(out->traffic, shard->traffic, sizeof out->traffic);
}

static void say_goodbye(struct session *session, void *arg)
{
    (void)arg;
    call_order(session, &(struct order){ .kind = ORDER_STOP, .reason = "" });
}

uint64_t shard_stop(struct shard *shard)
{
    uint64_t now_ns = shard->worker->now_ns;
    uint64_t next_ns = NEVER;

    if (!shard->stop_by_ns) {
        shard->stop_by_ns = now_ns + STOP_GRACE_NS;
        engine_visit(shard, NULL, say_goodbye, NULL);
        call_protocol(shard, shard->protocol->route_stop);
    }
    SESSION_EACH (session, shard) {
        uint64_t due_ns = links_deadline(session);

        if (MAX(due_ns, now_ns) > shard->stop_by_ns)
            engine_discard_session(session, END_STOPPED, NULL);
        else
            next_ns = MIN(next_ns, due_ns);
    }
    return next_ns;
}

void shard_discard_sessions(struct shard *shard)
{
    SESSION_EACH (session, shard)
        engine_discard_session(session, END_STOPPED, NULL);
    if (shard->engine->offload)
        shard->engine->offload->sweep(shard);
}

void shard_close(struct shard *shard)
{
    shard_discard_sessions(shard);
    if (shard->protocol_open)
        call_protocol(shard, shard->protocol->route_close);
    shard->transport->close(shard);
    worker_remove_timer(shard->worker, &shard->timer);
    worker_remove_timer(shard->worker, &shard->review);
    worker_remove_timer(shard->worker, &shard->backend.probe_timer);
    capacity_fini(shard);
    table_fini(&shard->sessions);
    link_spec_unref(shard->netem[UP]);
    link_spec_unref(shard->netem[DOWN]);
}
