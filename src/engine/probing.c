#include "engine/probing.h"

#include "base/random.h"
#include "base/saved.h"
#include "engine/call.h"
#include "engine/failover.h"

/* A rest and then the tries make SERVER_DOWN_AFTER_MS, within a stock id Tech 3 rate limit. */
#define WATCH_REST_NS (SERVER_DOWN_AFTER_MS * NS_PER_MS - WATCH_TRIES * WATCH_RETRY_NS)
#define WATCH_RETRY_NS (500 * NS_PER_MS)
/* Under `auto`, a server that may be another game's is not pestered. */
#define DOUBTFUL_REST_NS (10 * NS_PER_S)
/* One port of a range may be closed, or an error forged, while the server goes on answering. */
#define REFUSAL_DOUBT_NS (300 * NS_PER_MS)
#define SILENCE_NS (3 * NS_PER_S)

enum { WATCH_TRIES = 4, SEVERAL_SESSIONS = 2 };

static bool watches_by_probe(const struct shard *shard)
{
    return shard_watches_servers(shard) && (shard->spec->probe.len || shard->protocol->probe);
}

static void set_timer(struct backend *backend, uint64_t due_ns)
{
    worker_set_timer(backend->shard->worker, &backend->probe_timer, due_ns);
}

/* A protocol hears only of the server in use, so a failover withdraws nothing from the masters. */
static void set_health(struct backend *backend, enum probe_result result, bool from_probe)
{
    struct shard *shard = backend->shard;
    enum health was = backend->health;
    bool was_in_use = backend == shard->backend;
    struct call call;

    backend->health = result == PROBE_SILENT ? HEALTH_DOWN : HEALTH_UP;
    if (backend->health != was && shard_watches_servers(shard))
        failover_note_health(backend, was);
    if (!was_in_use || backend != shard->backend || !shard->protocol->probed ||
        (!from_probe && backend->health == was))
        return;
    call = call_for_shard(shard, NULL);
    shard->protocol->probed(&call.ctx, result, backend->health != was);
    call_finish(&call);
}

static void conclude(struct backend *backend, enum probe_result result)
{
    struct shard *shard = backend->shard;
    uint64_t now_ns = shard->worker->now_ns;
    bool silent = result == PROBE_SILENT;
    bool news = backend->health != (silent ? HEALTH_DOWN : HEALTH_UP);
    bool doubtful = silent && shard_watches_servers(shard) && !shard_trusts_probes(shard);
    uint64_t next_ns = (silent ? now_ns : backend->heard_ns) + WATCH_REST_NS;

    backend->probing = false;
    set_timer(backend, !watches_by_probe(shard) ? NEVER
                       : doubtful               ? now_ns + DOUBTFUL_REST_NS
                                                : next_ns);
    if (!doubtful)
        set_health(backend, result, true);
    if (backend->probe_wanted && backend != shard->backend)
        shard->backend->probe_wanted = true;
    else if (backend == shard->backend && (backend->probe_wanted || (news && !doubtful)))
        observe_event(shard, NULL, silent ? EVENT_SERVER_DOWN : EVENT_SERVER_UP, "", 0);
    backend->probe_wanted = false;
}

/* A probe may begin at any time, as for a move, and must not cut short the players' patience. */
static enum probe_result wait_out_silence(struct backend *backend)
{
    uint64_t now_ns = backend->shard->worker->now_ns;
    uint64_t down_ns = backend->heard_ns + SERVER_DOWN_AFTER_MS * NS_PER_MS;

    if (!backend->shard->view.wants_watch || backend->health != HEALTH_UP || now_ns >= down_ns)
        return PROBE_SILENT;
    backend->probe.wait_ns = down_ns - now_ns;
    return PROBE_PENDING;
}

static enum probe_result watch_step(struct backend *backend, struct writer *question)
{
    const struct probe_spec *given = &backend->shard->spec->probe;
    const struct probe_terms terms = { WATCH_TRIES, WATCH_RETRY_NS, given->data, given->len };

    if (backend->heard_ns > backend->probe_since_ns &&
        (backend->health != HEALTH_DOWN || backend->heard_ns > backend->fell_ns))
        return PROBE_BUSY;
    if (probe_step(&backend->probe, &terms, question) == PROBE_SILENT)
        return wait_out_silence(backend);
    return PROBE_PENDING;
}

/*
 * Whether a recent datagram will do for an answer: where each question costs the server's players a
 * token, and where the operator has asked for no watch.
 */
static bool spares_questions(const struct shard *shard)
{
    return shard->protocol->keeps_probing ||
           (shard->backend_count == 1 && !shard->spec->probe.len && !shard->backend->probe_wanted);
}

static void step(struct timer *timer)
{
    struct backend *backend = CONTAINER_OF(timer, struct backend, probe_timer);
    struct shard *shard = backend->shard;
    const struct protocol *protocol = shard->protocol;
    struct call call = call_for_shard(shard, NULL);
    uint8_t question[PROBE_QUESTION_MAX];
    struct writer w = writer_of(question, sizeof question);
    enum probe_result result;

    if (shard->stop_by_ns)
        return;
    if (!backend->probing) {
        backend->probing = true;
        backend->probe = (struct probe){ protocol->probe, (uint32_t)random_u64() };
        backend->probe_since_ns = call.ctx.now_ns - (spares_questions(shard) ? WATCH_REST_NS : 0);
    }
    if (watches_by_probe(shard))
        result = watch_step(backend, &w);
    else if (protocol->probe_step)
        result = protocol->probe_step(&call.ctx, &backend->probe);
    else
        result = probe_step(&backend->probe, NULL, &w);
    call_finish(&call);
    if (w.len)
        call_ask_server(backend, question, w.len);
    if (result == PROBE_PENDING)
        set_timer(backend, call.ctx.now_ns + backend->probe.wait_ns);
    else
        conclude(backend, result);
}

bool probing_init(struct shard *shard)
{
    for (size_t i = 0; i < SERVERS_MAX; i++)
        if (!worker_add_timer(shard->worker, &shard->backend_slots[i].probe_timer, step))
            return false;
    return true;
}

void probing_fini(struct shard *shard)
{
    for (size_t i = 0; i < SERVERS_MAX; i++)
        worker_remove_timer(shard->worker, &shard->backend_slots[i].probe_timer);
}

void probing_watch(struct shard *shard)
{
    for (size_t i = 0; i < shard->backend_count; i++) {
        struct backend *backend = shard->backends[i];

        backend->probing &= backend->probe_wanted;
        if (!backend->probing)
            set_timer(backend, watches_by_probe(shard) ? shard->worker->now_ns : NEVER);
    }
}

void probing_follow_protocol(struct shard *shard)
{
    shard->watching = shard->view.wants_watch;
    probing_watch(shard);
    shard_keep_reviewing(shard);
}

void probing_start(struct shard *shard)
{
    shard->backend->probe_wanted = true;
    /* One that is under way answers for both. */
    if (!shard->backend->probing)
        step(&shard->backend->probe_timer);
}

void probing_receive(struct backend *backend, const uint8_t *data, size_t len)
{
    struct shard *shard = backend->shard;
    const struct protocol *protocol = shard->protocol;
    struct call call = call_for_shard(shard, NULL);
    bool answers =
        backend == shard->backend && protocol->answer && protocol->answer(&call.ctx, data, len);

    call_finish(&call);
    backend->heard_ns = call.ctx.now_ns;
    if (backend->probing && (watches_by_probe(shard) || !protocol->probe_step))
        answers |= shard->spec->probe.len || probe_is_answer(&backend->probe, data, len);
    shard->probe_answered |= answers;
    if (answers && backend->probing)
        conclude(backend, PROBE_ANSWERED);
    else if (answers && protocol->keeps_probing && backend->health != HEALTH_UP)
        conclude(backend, PROBE_OVERHEARD);
}

void probing_forget(struct backend *backend)
{
    /* Such a protocol starts afresh by itself. Another's probe goes on, as a move waits for it. */
    bool goes_on = backend->probe_wanted && backend->addr.port && backend->probing &&
                   !backend->shard->protocol->keeps_probing;

    *backend = (struct backend){ .shard = backend->shard,
                                 .addr = backend->addr,
                                 .probing = goes_on,
                                 .probe_wanted = goes_on,
                                 .probe = backend->probe,
                                 .probe_timer = backend->probe_timer };
    if (!goes_on)
        set_timer(backend, NEVER);
}

void probing_keep(struct backend *backend, struct saved *saved)
{
    const struct shard *shard = backend->shard;
    uint64_t due_ns = timers_due(&shard->worker->timers, &backend->probe_timer);

    SAVED_UP_TO(saved, 1, backend->health, HEALTH_DOWN);
    SAVED_UNSIGNED(saved, 2, backend->heard_ns);
    SAVED_UNSIGNED(saved, 3, backend->refused_ns);
    SAVED_BOOL(saved, 4, backend->probe_wanted);
    backend->probe_wanted &= shard->protocol->probe != NULL;
    /* One that nobody waits for starts again, as after a reload. */
    if (!saved_enter(saved, 5, backend->probing && backend->probe_wanted))
        return;
    SAVED_UNSIGNED(saved, 1, backend->probe_since_ns);
    SAVED_UNSIGNED(saved, 2, backend->probe.token);
    SAVED_UNSIGNED(saved, 3, backend->probe.asked);
    SAVED_UP_TO(saved, 4, backend->probe.wait_ns, INT64_MAX);
    SAVED_UNSIGNED(saved, 5, due_ns);
    saved_leave(saved);
    if (saved->restoring && backend->probe_wanted) {
        backend->probing = true;
        backend->probe.format = shard->protocol->probe;
        set_timer(backend, due_ns);
    }
}

/* A protocol that keeps probing knows better than the traffic does. */
static bool goes_by_traffic(const struct shard *shard)
{
    return !shard->protocol->keeps_probing;
}

void probing_heard(struct backend *backend)
{
    if (!backend)
        return;
    backend->heard_ns = backend->shard->worker->now_ns;
    if (backend->health != HEALTH_UP && goes_by_traffic(backend->shard))
        set_health(backend, PROBE_BUSY, false);
}

void probing_refused(struct backend *backend)
{
    if (!backend || !goes_by_traffic(backend->shard))
        return;
    if (!shard_watches_servers(backend->shard))
        set_health(backend, PROBE_SILENT, false);
    else if (backend->refused_ns <= backend->heard_ns)
        backend->refused_ns = backend->shard->worker->now_ns;
}

/* A tunnel that restarts takes its route away for a moment, and the server keeps its players. */
void probing_cut_off(struct backend *backend)
{
    const struct shard *shard = backend->shard;

    if (shard->backend_count > 1 ? !shard->spec->server_timeout_ns : !shard->view.wants_watch)
        probing_refused(backend);
}

void probing_review(struct backend *backend, size_t owed)
{
    uint64_t now_ns = backend->shard->worker->now_ns;
    bool refuses =
        backend->refused_ns > backend->heard_ns && now_ns - backend->refused_ns >= REFUSAL_DOUBT_NS;
    bool silent = owed >= SEVERAL_SESSIONS && now_ns - backend->heard_ns >= SILENCE_NS &&
                  !shard_trusts_probes(backend->shard);

    /* The error may be about any port of a range, so a probe has the last word. */
    if (backend->shard->spec->port_count > 1 && shard_trusts_probes(backend->shard))
        return;
    if (refuses || silent)
        set_health(backend, PROBE_SILENT, false);
}
