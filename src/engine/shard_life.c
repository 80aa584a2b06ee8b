#include "engine/shard_life.h"

#include "base/log.h"
#include "base/random.h"
#include "engine/admission.h"
#include "engine/call.h"
#include "engine/capacity.h"
#include "engine/events.h"
#include "engine/failover.h"
#include "engine/keep.h"
#include "engine/leftovers.h"
#include "engine/links.h"
#include "engine/probing.h"
#include "engine/review.h"
#include "engine/tallies.h"

#include <string.h>

#define STOP_GRACE_NS NS_PER_S

static void on_timer(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, timer);

    shard->timer_ns = shard->view.deadline_ns = NEVER;
    shard->view.wants_probe = false;
    if (!shard->stop_by_ns)
        call_route(shard, shard->protocol->route_wake);
    if (shard->view.wants_probe)
        probing_start(shard);
}

static struct backend *backend_at(struct shard *shard, const struct addr *addr)
{
    for (size_t i = 0; i < SERVERS_MAX; i++)
        if (addr_equal(&shard->backend_slots[i].addr, addr))
            return &shard->backend_slots[i];
    return NULL;
}

static bool is_listed(const struct shard *shard, const struct backend *backend)
{
    for (size_t i = 0; i < shard->backend_count; i++)
        if (shard->backends[i] == backend)
            return true;
    return false;
}

/* A server that stays keeps its slot, and with it its health and its sessions. */
static void take_servers(struct shard *shard, const struct servers *servers)
{
    size_t next = 0;
    bool any_stays = false;

    memset((void *)shard->backends, 0, sizeof shard->backends);
    shard->backend_count = servers->count;
    for (size_t i = 0; i < servers->count; i++) {
        struct backend *same = backend_at(shard, &servers->addrs[i]);

        shard->backends[i] = is_listed(shard, same) ? NULL : same;
        any_stays |= same != NULL;
    }
    shard->probe_answered &= any_stays;
    for (struct backend *slot = shard->backend_slots; slot < shard->backend_slots + SERVERS_MAX;
         slot++) {
        slot->shard = shard;
        if (is_listed(shard, slot))
            continue;
        while (next < servers->count && shard->backends[next])
            next++;
        slot->addr = next < servers->count ? servers->addrs[next] : (struct addr){ 0 };
        if (next < servers->count)
            shard->backends[next] = slot;
        probing_forget(slot);
    }
    for (size_t i = 0; i < servers->count; i++)
        shard->backends[i]->pool = servers->pools[i];
    shard->view.spec = shard->spec;
    shard_use_backend(shard,
                      is_listed(shard, shard->backend) ? shard->backend : shard->backends[0]);
}

static void watch_servers(struct shard *shard)
{
    probing_watch(shard);
    failover_choose(shard);
    shard_keep_reviewing(shard);
}

bool shard_open(struct shard *shard, const struct servers *servers, const struct shard *before,
                struct saved *saved, struct error *err)
{
    struct call call = call_for_shard(shard, NULL);

    take_servers(shard, servers);
    shard->is_restored = saved != NULL;
    random_bytes(&shard->view.cookie_key, sizeof shard->view.cookie_key);
    shard->view.records_inputs = shard->engine->settings.record_input != NULL;
    shard->timer_ns = shard->view.deadline_ns = NEVER;
    shard->netem[UP] = link_spec_ref(shard->spec->netem[UP]);
    shard->netem[DOWN] = link_spec_ref(shard->spec->netem[DOWN]);
    list_init(&shard->by_age);
    list_init(&shard->released_flows);
    scarcity_join(shard);
    if (!TABLE_INIT(&shard->sessions, struct session, node, view.peer) || !capacity_init(shard) ||
        !worker_add_timer(shard->worker, &shard->timer, on_timer) ||
        !worker_add_timer(shard->worker, &shard->review, review_shard) || !probing_init(shard))
        return error_no_memory(err);
    if (saved)
        shard_keep_sockets(shard, saved);
    if (saved ? saved->failed
              : shard->transport->open && !shard->transport->open(shard, before, err))
        return false;
    shard->protocol_open = !shard->protocol->route_open || shard->protocol->route_open(&call.ctx);
    return shard->protocol_open || error_no_memory(err);
}

void shard_start(struct shard *shard)
{
    shard->since_ms = shard->worker->unix_ms;
    if (shard->transport->start)
        shard->transport->start(shard);
    leftovers_take_up(shard);
    call_route(shard, NULL);
    watch_servers(shard);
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
    admission_check_access(session);
}

void shard_update(struct shard *shard, struct route_spec *spec, const struct servers *servers)
{
    struct link_change change = { .netem = { spec->netem[UP], spec->netem[DOWN] } };
    bool is_new_spec = spec != shard->spec;
    bool is_renamed = strcmp(spec->name, shard->spec->name) != 0;

    /* A link that was set live stays, unless the file has something new to say about it. */
    for (size_t d = 0; d < DIRECTIONS; d++)
        change.changes[d] = !link_spec_equal(shard->spec->netem[d], spec->netem[d]);
    if (is_new_spec && shard->screen)
        shard->engine->screen->spec_changed(shard);
    shard->spec = spec;
    shard->may_have_superseded = true;
    if (spec->has_seed)
        shard->seed = spec->seed;
    take_servers(shard, servers);
    SESSION_EACH (session, shard)
        session_find_backend(session);
    if (is_new_spec && shard->transport->update)
        shard->transport->update(shard);
    shard_set_link(shard, &change);
    call_route(shard, shard->protocol->route_changed);
    watch_servers(shard);
    if (is_new_spec)
        engine_visit(shard, NULL, follow_spec, NULL);
    if (is_renamed)
        resume_write_shard(shard);
}

static size_t count_offloaded(const struct shard *shard)
{
    size_t count = 0;

    SESSION_EACH (session, shard)
        count += session->offloaded;
    return count;
}

static void read_backends(const struct shard *shard, struct route_info *out)
{
    out->backend_count = shard->backend->addr.port ? shard->backend_count : 0;
    for (size_t i = 0; i < out->backend_count; i++) {
        const struct backend *backend = shard->backends[i];

        out->backends[i] =
            (struct backend_info){ backend->addr, backend->health, backend == shard->backend,
                                   failover_holds_back(backend) };
        SESSION_EACH (session, shard)
            out->backends[i].sessions +=
                session->state == SESSION_LIVE && session->backend == backend;
    }
}

void shard_read(struct shard *shard, struct route_info *out)
{
    struct call call = call_for_shard(shard, NULL);

    shard_collect(shard);
    if (shard->transport->count_overflow)
        shard->transport->count_overflow(shard);
    *out = (struct route_info){
        .id = shard->route_id,
        .spec = route_spec_ref(shard->spec),
        .listen = shard->view.listen,
        .server = shard->backend->addr,
        .seed = shard->seed,
        .netem = { link_spec_ref(shard->netem[UP]), link_spec_ref(shard->netem[DOWN]) },
        .health = shard->backend->health,
        .draining = shard->view.draining,
        .flood = { shard->view.flooded, shard->view.answers_handshakes, shard->view.floods,
                   shard->view.cookies_sent + shard->view.kernel_handshakes },
        .since_ms = shard->since_ms,
        .sessions = shard->session_count - shard->ended_count,
        .offloaded = shard->engine->offload ? count_offloaded(shard) : 0,
        .seated = shard->transport->count_seated ? shard->transport->count_seated(shard) : 0,
        .sessions_opened = shard->sessions_opened,
    };
    read_backends(shard, out);
    if (shard->protocol->describe_listing)
        shard->protocol->describe_listing(&call.ctx, &out->listing);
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
        resume_erase_shard(shard);
        if (shard->screen)
            shard->engine->screen->release(shard);
        engine_visit(shard, NULL, say_goodbye, NULL);
        leftovers_report(shard->engine->resume, shard->spec->name);
        call_route(shard, shard->protocol->route_stop);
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
    if (shard->screen)
        shard->engine->screen->release(shard);
    SESSION_EACH (session, shard)
        engine_discard_session(session, END_STOPPED, NULL);
    if (shard->engine->offload)
        shard->engine->offload->sweep(shard);
}

void shard_close(struct shard *shard)
{
    shard_discard_sessions(shard);
    resume_erase_shard(shard);
    if (shard->protocol_open)
        call_route(shard, shard->protocol->route_close);
    if (shard->transport->close)
        shard->transport->close(shard);
    worker_remove_timer(shard->worker, &shard->timer);
    worker_remove_timer(shard->worker, &shard->review);
    probing_fini(shard);
    capacity_fini(shard);
    scarcity_leave(shard);
    tallies_free(shard);
    table_fini(&shard->sessions);
    link_spec_unref(shard->netem[UP]);
    link_spec_unref(shard->netem[DOWN]);
}
